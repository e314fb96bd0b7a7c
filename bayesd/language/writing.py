"""Users' names and priors -> program text. Nothing of theirs is pasted: it is quoted, or parsed and written again."""

import re

from bayesd.errors import InputError
from bayesd.language import syntax
from bayesd.language.parser import ACCUMULATORS

KEYWORDS = ("for", "in", "and", "or", "not", "inf", "true", "false")


def write_name(name: str) -> str | None:
    """None if the language cannot spell it."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name) and name not in (*KEYWORDS, *ACCUMULATORS):
        return name
    return f"`{name}`" if name and name.isprintable() and "`" not in name and name not in ACCUMULATORS else None


def write_number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def write(node: syntax.Node) -> str:
    """One line of numbers, names, arithmetic, lists and calls: all that a prior needs."""
    match node:
        case syntax.Number(value=value):
            return write_number(value)
        case syntax.Name(name=name) if spelt := write_name(name):
            return spelt
        case syntax.Unary(operator=sign, operand=operand):
            return sign + " " * sign.isalpha() + _operand(operand)
        case syntax.Chain(operands=(first, *rest), operators=signs):
            return _operand(first) + "".join(f" {s} {_operand(item)}" for s, item in zip(signs, rest, strict=True))
        case syntax.Listing(items=items):
            return f"[{', '.join(map(write, items))}]"
        case syntax.Named(name=name, value=argument) if spelt := write_name(name):
            return f"{spelt}={write(argument)}"
        case syntax.Call(function=function, arguments=arguments) if spelt := write_name(function):
            return f"{spelt}({', '.join(map(write, arguments))})"
    raise InputError("A prior may hold only numbers, names, arithmetic, lists and calls.", node.place)


def _operand(node: syntax.Node) -> str:
    return f"({write(node)})" if isinstance(node, syntax.Chain | syntax.Unary) else write(node)
