"""The functions and operators of the language, on tensors of numbers."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

from bayesd.errors import InputError
from bayesd.ir import functions as f
from bayesd.ir import tensor as t
from bayesd.ir.expr import ONE, ZERO, Expr, Operand, apply, data
from bayesd.ir.tensor import Tensor, describe, elementwise, scalar

Reduction = Callable[[Operand, f.Term], Expr]

OPERATORS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda a, b: f.floor(a / b),
    "%": lambda a, b: a - b * f.floor(a / b),
    "^": operator.pow,
    "**": operator.pow,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": f.equal,
    "!=": f.unequal,
    "and": operator.and_,
    "or": operator.or_,
}

SIGNS: dict[str, Callable[[Expr], Expr]] = {"+": lambda x: x, "-": operator.neg, "not": operator.invert}

_UNARY = "abs sqrt square exp expm1 log log1p inv_logit softplus sin cos tan tanh atan lgamma Phi inv_Phi floor"
ELEMENTWISE: dict[str, tuple[int, Callable[..., Expr]]] = {
    **{name: (1, partial(apply, name)) for name in _UNARY.split()},
    **{name: (2, partial(apply, name)) for name in ("log_add_exp", "atan2", "lbeta", "min", "max")},
    "log10": (1, lambda x: f.log(x) / math.log(10)),
    "logit": (1, f.logit),
    "log_diff_exp": (2, f.log_diff_exp),
}

REDUCTIONS: dict[str, Reduction] = {
    "sum": f.total,
    "prod": f.product,
    "mean": lambda count, term: f.total(count, term) / count,
    "min": f.smallest,
    "max": f.largest,
    "log_sum_exp": f.log_sum_exp,
}


def stack(items: Sequence[Tensor]) -> Tensor:
    """`[a, b, ...]`."""
    first = items[0]
    for item in items:
        if item.shape != first.shape:
            raise InputError(
                f"The items of a list need one shape: {describe(first.shape)} meets {describe(item.shape)}."
            )
        if item.text != first.text:
            raise InputError("A list cannot mix text and numbers.")
    if not first.rank and all(item.at().op == "const" for item in items):
        return t.whole_array(data("list", [item.at().payload for item in items]), text=first.text)

    def element(k: Expr, *rest: Expr) -> Expr:
        return t.pick(k, [partial(item.at, *rest) for item in items])

    return Tensor((len(items), *first.shape), element, (None, *first.labels), first.text)


def _ranked(x: Tensor, *ranks: int) -> Tensor:
    if x.rank not in ranks:
        wanted = " or ".join(("a single number", "a vector", "a matrix")[rank] for rank in ranks)
        raise InputError(f"This function takes {wanted}, not {describe(x.shape)}.")
    return x


def _square(matrix: Tensor) -> Tensor:
    if matrix.rank != 2 or matrix.shape[0] is not matrix.shape[1]:
        raise InputError(f"This function takes a square matrix, not {describe(matrix.shape)}.")
    return matrix


def _count(x: Tensor) -> Expr:
    return math.prod(x.shape, start=ONE)


def _variance(x: Tensor) -> Tensor:
    mean = x.reduce() / _count(x)
    return scalar(x.map(lambda value: f.square(value - mean)).reduce() / (_count(x) - 1))


def _softmax(x: Tensor) -> Tensor:
    """Over the last axis."""
    if not x.rank:
        _ranked(x, 1, 2)
    normaliser = Tensor(x.shape[:-1], lambda *row: x.part(*row).reduce(f.log_sum_exp))
    return Tensor(x.shape, lambda *at: f.exp(x.at(*at) - normaliser.at(*at[:-1])), x.labels)


def _diag(x: Tensor) -> Tensor:
    if _ranked(x, 1, 2).rank == 2:
        return Tensor(_square(x).shape[:1], lambda i: x.at(i, i), x.labels[:1])
    return Tensor(x.shape * 2, lambda i, j: f.where(f.equal(i, j), x.at(i), 0), x.labels * 2)


def _outer(a: Tensor, b: Tensor) -> Tensor:
    return Tensor(_ranked(a, 1).shape + _ranked(b, 1).shape, lambda i, j: a.at(i) * b.at(j), a.labels + b.labels)


def _solve(matrix: Tensor, right: Tensor) -> Tensor:
    if _ranked(right, 1, 2).shape[0] is not _square(matrix).shape[0]:
        raise InputError(f"`solve` cannot pair {describe(matrix.shape)} with {describe(right.shape)}.")
    return t.solve(matrix, right)


def _join(a: Tensor, b: Tensor) -> Tensor:
    if a.shape[1:] != b.shape[1:]:
        raise InputError(f"`concat` joins along the first axis: {describe(a.shape)} does not fit {describe(b.shape)}.")
    edge = a.shape[0]

    def element(k: Expr, *rest: Expr) -> Expr:
        # Each side sees only positions that it has, since its elements may have been simplified on that promise.
        first, second = f.maximum(f.minimum(k, edge - 1), ZERO), f.maximum(k - edge, ZERO)
        return f.where(k < edge, a.at(first, *rest), b.at(second, *rest))

    return Tensor((edge + b.shape[0], *a.shape[1:]), element, (None, *a.labels[1:]))


def concat(*parts: Tensor) -> Tensor:
    return reduce(_join, (part if part.rank else stack([part]) for part in parts))


def repeat(x: Tensor, sizes: Sequence[Expr]) -> Tensor:
    return Tensor((*sizes, *x.shape), lambda *at: x.at(*at[len(sizes) :]), (*[None] * len(sizes), *x.labels), x.text)


SHAPES: dict[str, Callable[[Tensor], Expr]] = {
    "length": _count,
    "rows": lambda x: _ranked(x, 1, 2).shape[0],
    "cols": lambda x: _ranked(x, 2).shape[1],
}

ARRAYS: dict[str, tuple[int, Callable[..., Tensor]]] = {
    "pi": (0, lambda: scalar(math.pi)),
    "var": (1, _variance),
    "sd": (1, lambda x: _variance(x).map(f.sqrt)),
    "cumsum": (1, lambda x: t.cumsum(_ranked(x, 1))),
    "softmax": (1, _softmax),
    "dot": (2, lambda a, b: t.matmul(_ranked(a, 1), _ranked(b, 1))),
    "transpose": (1, lambda x: t.transpose(_ranked(x, 1, 2))),
    "diag": (1, _diag),
    "outer": (2, _outer),
    "cholesky": (1, lambda x: t.cholesky(_square(x))),
    "solve": (2, _solve),
    "inverse": (1, lambda x: t.solve(x, Tensor(_square(x).shape, f.equal, x.labels))),
    "det": (1, lambda x: t.det(_square(x))),
    "log_det": (1, lambda x: t.log_det(_square(x))),
    "trace": (1, lambda x: scalar(_diag(_square(x)).reduce())),
    "eigenvalues": (1, lambda x: t.eigenvalues(_square(x))),
    **{name: (count, partial(elementwise, function)) for name, (count, function) in ELEMENTWISE.items()},
}
