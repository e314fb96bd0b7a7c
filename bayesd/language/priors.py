"""A prior that a request gives for one number: a distribution of the language, or a value that fixes it."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from bayesd.distributions import Distribution
from bayesd.errors import InputError
from bayesd.ir.evaluate import constant
from bayesd.ir.expr import TRUE, Array
from bayesd.language import syntax
from bayesd.language.expressions import Translator
from bayesd.language.parser import parse_expression
from bayesd.language.scope import Scope
from bayesd.language.variables import Variable
from bayesd.language.writing import write_number


@contextmanager
def in_prior(name: str, field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the prior of `{name}`: {error.message}", error.place, field) from None


def parse_prior(given: str | float) -> syntax.Node:
    return parse_expression(given if isinstance(given, str) else write_number(given))


def read_prior(tree: syntax.Node, parameters: Collection[str] = ()) -> Distribution | float:
    """It may read the scalar `parameters`. A fixed value that is not one number comes back as NaN."""
    translator = Translator({})
    if not any(isinstance(node, syntax.Call | syntax.Name) for node in tree.walk()):
        number = translator.number(tree, Scope())
        return math.nan if number.rank else constant(number.at())
    for name in parameters:
        translator.declare(Variable(Array(name, ()), ()))
    family = translator.family(tree, Scope())
    if family.shape or family.event_rank:
        raise InputError("A prior is over single numbers. For different ones, name each element.")
    distribution = family.over(())()
    translator.check.requirements(distribution.requirements(), (), TRUE, "It is not valid")
    return distribution
