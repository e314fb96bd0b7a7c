"""Which prior each parameter gets. The user's are parsed, checked, cut to range and written again, never pasted."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bayesd.distributions import Distribution
from bayesd.errors import InputError, suggestion
from bayesd.formula.parsing import brms_name
from bayesd.formula.spec import Prior
from bayesd.ir.evaluate import constant
from bayesd.ir.expr import TRUE
from bayesd.language import syntax
from bayesd.language.expressions import Translator
from bayesd.language.parser import parse_expression
from bayesd.language.scope import Scope
from bayesd.language.writing import write, write_number

Reader = Callable[[syntax.Node], str]  # From the user's prior to `~ distribution` or `= value`.
LKJ = ("lkj", "lkj_cholesky", "lkj_corr", "lkj_corr_cholesky")


class Priors:
    def __init__(self, given: Mapping[str, str | float]) -> None:
        self._given = given
        self._keys = {brms_name(key): key for key in given}
        self._reached: set[str] = set()
        self.rows: list[Prior] = []

    def sets(self, key: str) -> bool:
        return key in self._keys

    def choose(self, keys: Sequence[str], default: str, read: Reader) -> str:
        """The first key is the parameter's name, and each that follows is less specific."""
        keys = list(dict.fromkeys(keys))
        plain = list(map(brms_name, keys))
        self._reached.update(plain)
        right, given_as = f"~ {default}", None
        if key := next((self._keys[name] for name in plain if name in self._keys), None):
            prior = self._given[key]
            with _about(key):
                tree = parse_expression(prior if isinstance(prior, str) else write_number(prior))
                for name in syntax.names_in(tree):
                    raise InputError(f"A prior holds numbers, not names such as `{name}`. Write, say, `normal(0, 1)`.")
                right, given_as = read(tree), key
        self.rows.append(Prior(parameter=keys[0], prior=right[2:], given_as=given_as, keys=keys))
        return right

    def insist_all_reached(self) -> None:
        for name, key in self._keys.items():
            if name not in self._reached:
                names = ", ".join(row.parameter for row in self.rows[:30])
                message = f"The prior for `{key}` matches no parameter.{suggestion(name, sorted(self._reached))}"
                raise InputError(f"{message} The parameters are {names}.", field=f"model.priors.{key}")


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the prior for `{key}`: {error.message}", error.place, f"model.priors.{key}") from None


def _number(tree: syntax.Node) -> float:
    tensor = Translator({}).number(tree, Scope())
    return math.nan if tensor.rank else constant(tensor.at())


def _checked(tree: syntax.Node, shape: tuple[int, ...] = ()) -> Distribution:
    translator = Translator({})
    family = translator.family(tree, Scope())
    if family.event_rank != len(shape) or [size.number for size in family.shape] != list(shape):
        raise InputError(f"It must be over {f'{shape[0]} numbers' if shape else 'a single number'}.")
    distribution = family.over(family.shape)()
    translator.check.requirements(distribution.requirements(), (), TRUE, "It is not valid")
    return distribution


def within(lower: float = -math.inf, upper: float = math.inf) -> Reader:
    """Of a single number."""

    def read(tree: syntax.Node) -> str:
        if isinstance(tree, syntax.Call) and tree.function == "constant" and len(tree.arguments) == 1:
            tree = tree.arguments[0]
        span = f"the parameter's range, {lower:g} to {upper:g}"
        if not isinstance(tree, syntax.Call):
            if not (lower <= (fixed := _number(tree)) <= upper and math.isfinite(fixed)):
                raise InputError(f"A fixed value must be one number in {span}.")
            return f"= {write_number(fixed)}"
        support = _checked(tree).support
        if not support.continuous:
            raise InputError(f"The parameter is continuous, and `{tree.function}` is not.")
        if support.lower.lower >= upper or support.upper.upper <= lower:
            raise InputError(f"It lies outside {span}.")
        cuts = f", lower={write_number(lower)}" * (support.lower.lower < lower)
        cuts += f", upper={write_number(upper)}" * (support.upper.upper > upper)
        return f"~ truncated({write(tree)}{cuts})" if cuts else f"~ {write(tree)}"

    return read


def of_thresholds(tree: syntax.Node) -> str:
    if (right := within()(tree)).startswith("="):
        raise InputError("Thresholds must differ, so they cannot be fixed at one value.")
    return f"~ ordered({right[2:]})"


def of_correlations(size: int) -> Reader:
    def read(tree: syntax.Node) -> str:
        if not isinstance(tree, syntax.Call) or tree.function not in LKJ or len(tree.arguments) not in (1, 2):
            raise InputError("Correlations take `lkj(eta)`, such as `lkj(2)`.")
        *sizes, shape = (node.value if isinstance(node, syntax.Named) else node for node in tree.arguments)
        if not 0 < (eta := _number(shape)) < math.inf or any(_number(given) != size for given in sizes):
            raise InputError(f"Write `lkj(eta)`, with eta above 0. The matrix has {size} rows.")
        return f"~ lkj_cholesky({size}, {write_number(eta)})"

    return read


def of_simplex(size: int) -> Reader:
    def read(tree: syntax.Node) -> str:
        if not isinstance(tree, syntax.Call) or tree.function != "dirichlet" or len(tree.arguments) != 1:
            raise InputError("A simplex takes `dirichlet(2)` or `dirichlet([2, 1, 1])`.")
        (weights,) = tree.arguments
        if isinstance(weights, syntax.Call) and weights.function == "c":
            weights = syntax.Listing(weights.place, weights.arguments)
        elif isinstance(weights, syntax.Number):
            weights = syntax.Listing(weights.place, (weights,) * size)
        _checked(tree := replace(tree, arguments=(weights,)), (size,))
        return f"~ {write(tree)}"

    return read
