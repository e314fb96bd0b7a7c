"""Computed columns, from a fixed list of functions. Nothing that the user wrote is ever run as code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, special

from bayesd.arrays import Flags, Floats
from bayesd.errors import InputError, suggestion
from bayesd.formula.frame import Factor, Frame, factor_of, label
from bayesd.formula.parsing import TRUTHS, Arguments, identity, spell, split, word_of
from bayesd.language.syntax import Call, Chain, Name, Named, Node, Number, Text, Unary

MOST_DEGREES = 20
MOST_LISTED = 10_000
CONTRASTS = ("treatment", "sum", "poly", "helmert")


@dataclass(frozen=True)
class Basis:
    """Several columns from one term. Each has the term's name with its own ending."""

    endings: list[str]
    columns: Floats  # (rows, endings)


Value = Floats | Flags | Factor | Basis
CONSTANTS: dict[str, float] = {"pi": np.pi, "Inf": np.inf, **TRUTHS}
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "floor": np.floor,
    "ceiling": np.ceil,
    "round": np.round,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "pnorm": special.ndtr,
    "qnorm": special.ndtri,
    "logit": special.logit,
    "qlogis": special.logit,
    "inv_logit": special.expit,
    "plogis": special.expit,
    "as.numeric": np.positive,
    "as.integer": np.trunc,
}
PAIRWISE: dict[str, Callable[..., Any]] = {"pmin": np.minimum, "pmax": np.maximum}
SUMMARIES: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sd": partial(np.std, ddof=1),
    "var": partial(np.var, ddof=1),
}


def value(node: Node, frame: Frame) -> Value:
    try:
        with np.errstate(all="ignore"):
            return _value(node, frame)
    except InputError as error:
        error.place = error.place or (None if error.field or not frame.is_fitted else node.place)
        raise


def numbers(node: Node, frame: Frame, finite: bool = True) -> Floats:
    found = _numeric(node, frame)
    frame.insist(np.isfinite(found) if finite else ~np.isnan(found), spell(node), "must be a finite number", found)
    return found


def categories(node: Node, frame: Frame) -> Factor:
    """Any column as a factor. Its levels are those of these rows, until the frame has settled them."""
    found = value(node, frame)
    if isinstance(found, Basis):
        raise InputError(f"`{spell(node)}` gives several columns, and one is needed here.", node.place)
    if isinstance(node, Name) and node.name in frame.raw:
        frame.insist_labels_stay_apart(node.name)
    return factor_of(numbers(node, frame) if isinstance(found, np.ndarray) and found.dtype != bool else found)


def is_categorical(node: Node, frame: Frame) -> bool:
    """Whether it was text, a factor or true and false in the fit."""

    def look() -> bool:
        found = value(node, frame)
        return isinstance(found, Factor) or (isinstance(found, np.ndarray) and found.dtype == bool)

    return frame.learn(("is_categorical", identity(node)), look)


def columns_in(node: Node) -> Iterator[str]:
    """The names that may be columns, as opposed to the words that choose among a function's options."""
    if isinstance(node, Name):
        yield node.name
    elif isinstance(node, Call) and node.function in ("C", "relevel"):
        first, _ = (names := "object contr" if node.function == "C" else "x ref").split()
        yield from columns_in(Arguments(node, names)[first])
    elif not (isinstance(node, Named) and isinstance(node.value, Name) and node.value.name in TRUTHS):
        for child in node.children():
            yield from columns_in(child)


def _numeric(node: Node, frame: Frame) -> Floats:
    found = value(node, frame)
    if not isinstance(found, np.ndarray):
        what = "several columns" if isinstance(found, Basis) else "text or a factor"
        message = f"`{spell(node)}` is {what}, and a column of numbers is needed here."
        raise InputError(message, node.place) if frame.is_fitted else InputError(message, field="data")
    return found.astype(np.float64, copy=False)


def _value(node: Node, frame: Frame) -> Value:
    match node:
        case Number(value=number):
            return np.full(frame.rows, number)
        case Text(value=text):
            return Factor(np.zeros(frame.rows, np.int64), (text,))
        case Name(name=name) if name in CONSTANTS and name not in frame.known:
            return np.full(frame.rows, CONSTANTS[name])
        case Name(name=name):
            return frame.column(name)
        case Unary(operator="(", operand=operand):
            return value(operand, frame)
        case Unary(operator=sign, operand=operand):
            signed: Value = {"+": np.positive, "-": np.negative, "!": np.logical_not}[sign](_numeric(operand, frame))
            return signed
        case Chain():
            return _chain(node, frame)
        case Call():
            return _call(node, frame)
    raise InputError(f"`{spell(node)}` cannot stand inside a function.")


def _labels(node: Node, frame: Frame) -> Any:
    factor = categories(node, frame)
    return np.array(factor.levels, object)[factor.codes]


def _listed(node: Node, frame: Frame) -> list[str]:
    """The labels in `c("a", "b")`, `1:4` or `c(-1, 2:4)`."""
    if isinstance(node, Call) and node.function == "c":
        return [own for item in node.arguments for own in _item(item, frame)]
    if isinstance(node, Name) and node.name in frame.known:
        raise InputError(f"`{node.name}` is a column, and a list such as `c(1, 2)` is needed here.", node.place)
    return _item(node, frame)


def _item(node: Node, frame: Frame) -> list[str]:
    if isinstance(node, Name | Text):
        return [label(TRUTHS[node.name]) if isinstance(node, Name) and node.name in TRUTHS else word_of(node)]
    if isinstance(node, Call) and node.function == "c":
        return _listed(node, frame)
    ends = split(node, ":")
    if len(ends) > 2 or any(columns_in(node)):
        raise InputError(f'`{spell(node)}` is not a list of values. Write `c("a", "b")` or `1:4`.', node.place)
    first, last = (float(numbers(end, frame)[0]) for end in (ends[0], ends[-1]))
    if abs(last - first) >= MOST_LISTED:
        raise InputError(f"`{spell(node)}` lists more than {MOST_LISTED:,} values. Use `<` and `>`.", node.place)
    return list(map(label, first + np.copysign(np.arange(int(abs(last - first)) + 1), last - first)))


def _chain(node: Chain, frame: Frame) -> Value:
    first, *rest = node.operands
    if node.operators == ("%in%",):
        return np.isin(_labels(first, frame), _listed(rest[0], frame))
    if node.operators[0] in ("==", "!=") and any(isinstance(value(side, frame), Factor) for side in node.operands):
        return np.asarray((_labels(first, frame) == _labels(rest[0], frame)) == (node.operators[0] == "=="))
    result = numbers(first, frame, finite=False)
    for sign, operand in zip(node.operators, rest, strict=True):
        if sign not in OPERATORS:
            raise InputError(f"`{sign}` has no meaning inside a function: `{spell(node)}`.")
        result = OPERATORS[sign](result, numbers(operand, frame, finite=False), dtype=_result_type(sign))
    return result


def _result_type(sign: str) -> type | None:
    return None if sign[0] in "<>=!&|" else np.float64


def _call(node: Call, frame: Frame) -> Value:
    name = node.function
    if name in SPECIAL:
        return SPECIAL[name](node, frame)
    if name in ELEMENTWISE:
        found = ELEMENTWISE[name](_numeric(Arguments(node, "x")["x"], frame))
    elif name in PAIRWISE:
        arguments = Arguments(node, "x y", 2)
        found = PAIRWISE[name](_numeric(arguments["x"], frame), _numeric(arguments["y"], frame))
    elif name in SUMMARIES:
        x = Arguments(node, "x na.rm")["x"]
        found = np.full(frame.rows, frame.learn(identity(node), lambda: SUMMARIES[name](numbers(x, frame))))
    else:
        hint = suggestion(name, [*SPECIAL, *ELEMENTWISE, *PAIRWISE, *SUMMARIES])
        raise InputError(f"`{name}` is not a function that formulas support here.{hint}")
    return np.asarray(found)


def _log(node: Call, frame: Frame) -> Value:
    arguments = Arguments(node, "x base")
    base = arguments.get("base")
    return np.log(_numeric(arguments["x"], frame)) / (np.log(_numeric(base, frame)) if base else 1.0)


def _ifelse(node: Call, frame: Frame) -> Value:
    arguments = Arguments(node, "test yes no", 3)
    test, branches = numbers(arguments["test"], frame) != 0, (arguments["yes"], arguments["no"])
    if any(isinstance(value(branch, frame), Factor) for branch in branches):
        return replace(factor_of(np.where(test, *(_labels(branch, frame) for branch in branches))), ordered=False)
    return np.where(test, _numeric(branches[0], frame), _numeric(branches[1], frame))


def _scale(node: Call, frame: Frame) -> Value:
    arguments = Arguments(node, "x center scale")
    x = numbers(arguments["x"], frame)

    def constants() -> tuple[float, float]:
        centre = x.mean() if arguments.flag("center", True) else 0.0
        spread = linalg.norm(x - centre) / np.sqrt(len(x) - 1) if arguments.flag("scale", True) else 1.0
        if not spread > 1e-14 * abs(centre):
            raise arguments.fault("needs at least two different values.")
        return float(centre), float(spread)

    centre, spread = frame.learn(identity(node), constants)
    return (x - centre) / spread


def orthonormal_polynomials(fitted: Floats, degree: int) -> Callable[[Floats], Floats]:
    """Over the fitted points and without the constant, by the three-term recurrence (Kennedy and Gentle, 1980)."""
    steps: list[tuple[float, float]] = []

    def at(x: Floats) -> Floats:
        found, before = [np.zeros(len(x)), np.full(len(x), len(fitted) ** -0.5)], 0.0
        for k in range(degree):
            centre = steps[k][0] if k < len(steps) else float(x @ np.square(found[-1]))
            following = (x - centre) * found[-1] - before * found[-2]
            if k == len(steps):
                steps.append((centre, float(np.linalg.norm(following))))
            before = steps[k][1]
            found.append(following / before)
        return np.column_stack(found[2:])

    shift = fitted.mean()
    at(fitted - shift)
    return lambda x: at(x - shift)


def _poly(node: Call, frame: Frame) -> Value:
    arguments = Arguments(node, "x degree raw")
    x, degree = numbers(arguments["x"], frame), arguments.count("degree", 1, 1, MOST_DEGREES)
    endings = [str(k + 1) for k in range(degree)] if degree > 1 else [""]
    if arguments.flag("raw", False):
        return Basis(endings, x[:, None] ** np.arange(1, degree + 1))
    if frame.is_fitted and len(np.unique(x)) <= degree:
        raise arguments.fault(f"needs more than {degree} different values.")
    return Basis(endings, frame.learn(identity(node), lambda: orthonormal_polynomials(x, degree))(x))


def _factor(node: Call, frame: Frame) -> Value:
    arguments = Arguments(node, "x levels ordered")
    factor = categories(arguments["x"], frame)
    if levels := arguments.get("levels"):
        listed = list(dict.fromkeys(_listed(levels, frame)))
        factor = factor.with_levels(listed, lambda level: arguments.fault(f"does not list the level `{level}`."))
        factor = replace(factor, ordered=True)
    if arguments.flag("ordered", node.function.endswith("ordered")):
        return replace(factor, ordered=True, contrast="poly")
    return factor


def _contrast(node: Call, frame: Frame) -> Value:
    arguments = Arguments(node, "object contr")
    contrast = arguments.choice("contr", [*CONTRASTS, *(f"contr.{name}" for name in CONTRASTS)])
    return replace(categories(arguments["object"], frame), contrast=contrast.removeprefix("contr."))


def _relevel(node: Call, frame: Frame) -> Value:
    arguments = Arguments(node, "x ref", 2)
    factor, first = categories(arguments["x"], frame), word_of(arguments["ref"])
    if frame.is_fitted and first not in factor.present:
        raise arguments.fault(f"names `{first}`, which is not a level.{suggestion(first, factor.levels)}")
    return factor.with_levels(list(dict.fromkeys([first, *factor.levels])), InputError)


SPECIAL: dict[str, Callable[[Call, Frame], Value]] = {
    "I": lambda node, frame: value(Arguments(node, "x")["x"], frame),
    "log": _log,
    "ifelse": _ifelse,
    "scale": _scale,
    "poly": _poly,
    "C": _contrast,
    "relevel": _relevel,
    **dict.fromkeys(("factor", "as.factor", "ordered", "as.ordered"), _factor),
}
