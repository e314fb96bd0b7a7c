"""The arithmetic of a non-linear formula -> the same in the model language."""

from collections.abc import Mapping
from functools import partial

from bayesd.errors import InputError, suggestion
from bayesd.formula.computing import numbers
from bayesd.formula.parsing import brms_name, identity, spell
from bayesd.formula.program import Program, Quantity
from bayesd.language.builtins import ELEMENTWISE
from bayesd.language.syntax import Call, Chain, Name, Node, Number, Unary
from bayesd.language.writing import write_number

OPERATORS = {"+", "-", "*", "/", "^", "<", "<=", ">", ">=", "==", "!="}
# Those of the language, and what R and Stan call some of them.
FUNCTIONS = {
    **{name: f"{name}({', '.join(['{}'] * count)})" for name, (count, _) in ELEMENTWISE.items()},
    "fabs": "abs({})",
    "plogis": "inv_logit({})",
    "qlogis": "logit({})",
    "pnorm": "Phi({})",
    "I": "({})",
    "fmin": "min({}, {})",
    "fmax": "max({}, {})",
    "pmin": "min({}, {})",
    "pmax": "max({}, {})",
    "log1p_exp": "softplus({})",
    "pow": "(({})^({}))",
    "inv": "(1 / ({}))",
    "step": "(({}) >= 0)",
    "ifelse": "where({}, {}, {})",
    "log2": "(log({}) / log(2))",
    "pi": "pi()",
}


def write_curve(curve: Node, parameters: Mapping[str, Quantity], program: Program) -> Quantity:
    by_row = []

    def write(node: Node) -> str:
        match node:
            case Number(value=value):
                return write_number(value)
            case Name(name=name) if name in parameters:
                by_row.append(parameters[name].by_row)
                return parameters[name].text
            case Name(name="pi") if "pi" not in program.frame.known:
                return "pi()"
            case Name(name=name):
                if name not in program.frame.known:
                    hint = suggestion(name, [*program.frame.known, *parameters])
                    message = f"`{name}` is not a column, and `formulas` has none such as `{name} ~ 1` for it.{hint}"
                    raise InputError(message, node.place)
                by_row.append(True)
                return program.data(brms_name(name), partial(numbers, node), key=identity(node))
            case Unary(operator="+" | "-" | "(" as sign, operand=operand):
                return sign + write(operand) + ")" * (sign == "(")
            case Chain(operands=(first, *rest), operators=signs) if set(signs) <= OPERATORS:
                spaced = [sign if sign == "^" else f" {sign} " for sign in signs]
                return write(first) + "".join(sign + write(item) for sign, item in zip(spaced, rest, strict=True))
            case Call(function=function, arguments=arguments):
                if function not in FUNCTIONS:
                    message = f"`{function}` is not a function of non-linear formulas.{suggestion(function, FUNCTIONS)}"
                    raise InputError(message, node.place)
                if len(arguments) != (count := FUNCTIONS[function].count("{}")):
                    raise InputError(f"`{function}` takes {count} argument{'s' * (count != 1)}.", node.place)
                return FUNCTIONS[function].format(*map(write, arguments))
        message = f"`{spell(node)}` is not arithmetic. Group terms and the like go in the parameters' own formulas."
        raise InputError(message, node.place)

    if not parameters:
        raise InputError("A non-linear formula needs parameters. Give each a formula, such as `a ~ 1`, in `formulas`.")
    text, name = write(curve), program.claim("eta", shown=False)
    program.model.append(f"{name} = {text}")
    return Quantity(name, any(by_row))
