"""From a call as written to its instances: the table of declarations, and the checks on names, ranks and shapes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from bayesd.distributions.arguments import Domain
from bayesd.distributions.base import Distribution
from bayesd.errors import InputError, suggestion
from bayesd.ir.expr import ZERO, Expr
from bayesd.ir.tensor import Labels, Shape, Tensor, common_axes, describe, scalar

Declared = TypeVar("Declared", bound=type[Distribution])


@dataclass(frozen=True)
class Form:
    """One way to call a distribution. `normal` has three: with `sd`, `var` and `precision`."""

    distribution: type[Distribution]
    family: type[Family]
    by_name: frozenset[str]  # Arguments that select this form, because an earlier one has another in their place.

    @property
    def defaults(self) -> dict[str, Expr]:
        given = vars(self.distribution)
        return {name: given[name] for name in self.distribution.domains if name in given}

    def __str__(self) -> str:
        endings = dict.fromkeys(self.by_name, "=") | {name: f"={value!r}" for name, value in self.defaults.items()}
        names = [name + endings.get(name, "") for name in self.distribution.domains]
        return f"{self.distribution.name}({', '.join(names + ['d1, d2, ...'] * self.family.variadic)})"


DECLARATIONS: dict[str, list[Form]] = {}


def declare(name: str, family: type[Family] | None = None) -> Callable[[Declared], Declared]:
    """Add a form to the language. Its arguments are the class's own annotations that carry a `Domain`."""

    def register(distribution: Declared) -> Declared:
        annotations = inspect.get_annotations(distribution, eval_str=True)
        distribution.name = name
        distribution.domains = {
            argument: extra
            for argument, annotation in annotations.items()
            for extra in get_args(annotation)
            if isinstance(extra, Domain)
        }
        forms = DECLARATIONS.setdefault(name, [])
        places = zip(distribution.domains, forms[0].distribution.domains if forms else (), strict=False)
        forms.append(Form(distribution, family or Family, frozenset(ours for ours, first in places if ours != first)))
        return distribution

    return register


def build(name: str, positional: Sequence[Tensor | Family], named: Mapping[str, Tensor | Family]) -> Family:
    """The family that a call stands for."""
    if name not in DECLARATIONS:
        raise InputError(f"There is no distribution called `{name}`.{suggestion(name, DECLARATIONS)}")
    forms = DECLARATIONS[name]
    faults = [_fault(form, len(positional), named) for form in forms]
    if None in faults:
        form = forms[faults.index(None)]
        names = list(form.distribution.domains)
        defaults = {argument: scalar(value) for argument, value in form.defaults.items()}
        arguments = {**defaults, **dict(zip(names, positional, strict=False)), **named}
        return form.family(form.distribution, arguments, positional[len(names) :])
    known = {argument for form in forms for argument in form.distribution.domains}
    fitting = [
        fault for form, fault in zip(forms, faults, strict=True) if named.keys() <= form.distribution.domains.keys()
    ]
    if unknown := [argument for argument in named if argument not in known]:
        fault = f"has no argument called `{unknown[0]}`.{suggestion(unknown[0], known)}"
    else:
        fault = f"{fitting[0]}." if fitting else f"cannot take {' and '.join(f'`{key}`' for key in named)} together."
    raise InputError(f"`{name}` {fault} Write {' or '.join(f'`{form}`' for form in forms)}.")


def _fault(form: Form, positional: int, named: Mapping[str, object]) -> str | None:
    names = list(form.distribution.domains)
    if positional > len(names) and not form.family.variadic:
        return f"is given too many arguments ({positional + len(named)})"
    for argument in named:
        if argument not in names[positional:]:
            return f"is given `{argument}` on top of the argument in its place"
    missing = [argument for argument in names[positional:] if argument not in named and argument not in form.defaults]
    return f"needs its argument `{missing[0]}`" if missing else None


class Family:
    """A distribution as written, with array arguments. It repeats over the leading axes of a target."""

    variadic = False  # It takes further distributions after its declared arguments.

    def __init__(
        self,
        distribution: type[Distribution],
        arguments: Mapping[str, Tensor | Family],
        extra: Sequence[Tensor | Family] = (),
    ) -> None:
        self.distribution, self.arguments, self.extra = distribution, arguments, extra
        self.name = distribution.name
        self.event_rank = distribution.event_rank
        self.batch = scalar(0)  # Only the axes of this and of `axis` matter.
        self.axis: Tensor | None = None  # The axis that the vectors and matrices of one instance share.
        for name, domain in distribution.domains.items():
            self._admit(name, domain, arguments[name])
        self._settle()

    def _admit(self, name: str, domain: Domain, argument: Tensor | Family) -> None:
        what = f"The {name} of `{self.name}`"
        if isinstance(argument, Family):
            if not domain.nested:
                raise InputError(
                    f"{what} must be numbers, not a distribution. Give `{argument.name}` a variable with `~`."
                )
            if argument.event_rank:
                raise InputError(
                    f"`{self.name}` needs a distribution of single numbers, which `{argument.name}` is not."
                )
            self._share_batch(argument.batch)
            return
        if domain.nested:
            raise InputError(f"{what} must be a distribution, such as `normal(0, 1)`.")
        if argument.text:
            raise InputError(f"{what} must be numbers, but it is text.")
        if domain.repeats_scalar and not argument.rank:
            return
        if argument.rank < domain.rank or (domain.rank == 2 and argument.shape[-1] is not argument.shape[-2]):
            wanted = "a vector (`rep(x, K)` repeats a number)" if domain.rank == 1 else "a square matrix"
            raise InputError(f"{what} must be {wanted}, but it is {describe(argument.shape)}.")
        leading = argument.rank - domain.rank
        self._share_batch(axes(argument.shape[:leading], argument.labels[:leading]))
        for size, labels in zip(argument.shape[leading:], argument.labels[leading:], strict=True):
            self._share_axis(axes([size], [labels]), f"{what} is {describe(argument.shape)}")

    def _share_batch(self, batch: Tensor) -> None:
        self.batch = axes(*common_axes([self.batch, batch]))

    def _share_axis(self, axis: Tensor, described: str) -> None:
        if axis.shape[0].upper < 1:
            raise InputError(f"{described}, and it cannot be empty.")
        if self.axis is not None and self.axis.shape != axis.shape:
            raise InputError(f"{described}, which does not go with {describe(self.axis.shape)}: the sizes must agree.")
        self.axis = axis if self.axis is None else axes(*common_axes([self.axis, axis]))

    def _settle(self) -> None:
        """Finish the shapes, where the ranks of the arguments do not say everything."""

    @property
    def shape(self) -> Shape:
        """The batch and event axes, as far as the arguments fix them."""
        if self.axis is None:
            return () if self.event_rank else self.batch.shape
        return self.batch.shape + self.axis.shape * self.event_rank

    @property
    def labels(self) -> tuple[Labels | None, ...]:
        if self.axis is None:
            return () if self.event_rank else self.batch.labels
        return self.batch.labels + self.axis.labels * self.event_rank

    def over(self, shape: Shape) -> Callable[..., Distribution]:
        """Check the full shape of a target, and give the instance at any position in its batch axes."""
        leading = len(shape) - self.event_rank
        if leading < 0:
            wanted = describe(self.shape) if self.shape else "a vector"
            raise InputError(
                f"`{self.name}` gives {wanted}, but here it must describe {describe(shape)}."
                " Give the variable its size, as in `x[1:K]`."
            )
        event = shape[leading:]
        if (self.batch.rank and self.batch.shape != shape[:leading]) or (
            self.axis is not None and self.axis.shape * self.event_rank != event
        ):
            raise InputError(
                f"The shapes do not match: `{self.name}` gives {describe(self.shape or self.batch.shape)}, but here it"
                f" must describe {describe(shape)}. Index its arguments to give them a value for each element."
            )
        return lambda *position: self.instance(position, event)

    def instance(self, position: Shape, event: Shape) -> Distribution:
        domains = self.distribution.domains
        return self.distribution.assemble(**{name: self._argument(name, position) for name in domains})

    def _argument(self, name: str, position: Shape) -> Any:
        argument, domain = self.arguments[name], self.distribution.domains[name]
        if isinstance(argument, Family):
            return argument.instance(position, ())
        if argument.rank > domain.rank:
            return argument.part(*position) if domain.rank else argument.at(*position)
        if argument.rank < domain.rank and self.axis is not None:
            return Tensor(self.axis.shape, lambda _: argument.at())
        return argument if domain.rank else argument.at()


def axes(shape: Sequence[Expr], labels: Sequence[Labels | None] | None = None) -> Tensor:
    """A shape with its labels, in the form that `common_axes` compares."""
    return Tensor(shape, lambda *_: ZERO, labels)
