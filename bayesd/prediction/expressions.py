"""The expressions of a query, from their text to a statement each."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from bayesd import limits
from bayesd.errors import InputError, LimitError, suggestion
from bayesd.ir.expr import Array, extent
from bayesd.ir.statements import Define
from bayesd.ir.tensor import Tensor
from bayesd.language import syntax
from bayesd.language.checks import check_iterations
from bayesd.language.expressions import Translator, at_place
from bayesd.language.parser import parse_expression
from bayesd.language.scope import Scope
from bayesd.language.variables import Variable


@contextmanager
def in_field(field: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.field = error.field or field
        raise
    except RecursionError:
        raise LimitError(f"This is nested deeper than the limit of {limits.NESTING} levels.", field=field) from None


def parsed(codes: Mapping[str, str]) -> dict[str, syntax.Node]:
    expressions = {}
    for name, code in codes.items():
        with in_field(f"expressions.{name}"):
            expressions[name] = parse_expression(code)
    return expressions


def names_in(expressions: Mapping[str, syntax.Node]) -> set[str]:
    return {name for expression in expressions.values() for name in syntax.names_in(expression)}


def written_to(result: Variable, tensor: Tensor) -> Define:
    value, loops = tensor.general()
    return Define(Array(result.name, result.array.shape)[loops], value, loops=loops)


def translated(
    name: str, expression: syntax.Node, translator: Translator, known: Collection[str]
) -> tuple[Variable, Define]:
    """The result, and the statement that computes it. A whole variable leaves out its undefined elements."""
    for unknown in (read for read in syntax.names_in(expression) if read not in known):
        hint = " The constant is `pi()`." if unknown == "pi" else suggestion(unknown, known)
        raise InputError(f"The model has no variable `{unknown}`.{hint}", Scope().find(unknown, expression))
    tensor = translator.number(expression, Scope())
    value, loops = tensor.general()
    check_iterations(loops, f"`{name}`", expression.place)
    result = Variable(Array(name, tuple(map(extent, loops))), tensor.labels)
    if isinstance(expression, syntax.Name):
        result.defined = translator.variable(expression.name).defined
    else:
        with at_place(expression.place):
            translator.check.reads([value], loops)
    return result, written_to(result, tensor)
