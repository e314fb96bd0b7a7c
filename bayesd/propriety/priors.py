"""Whether each parameter's prior integrates: from knowledge of the named families, or else by quadrature."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayesd.arrays import Floats
from bayesd.distributions.ordered import Ordered
from bayesd.exact.finite import operations
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import ZERO, Array, Expr
from bayesd.ir.statements import Score, upstream
from bayesd.ir.traverse import postorder
from bayesd.language.model import Latent, Model, scores
from bayesd.propriety.area import Area, log_area
from bayesd.rewrite.inlining import Inliner
from bayesd.rewrite.rules import simplify
from bayesd.schemas.results import PriorPropriety

NORMALISED_WITHIN = 1e-5
MOST_OPERATIONS = 100_000  # In one evaluation of a variable's prior.
MOST_INTEGRALS = 24  # For one model.
MOST_LANDMARKS = 200
VALUES_AT_ONCE = 1 << 20
SAMPLE_POINTS = np.sinh(np.linspace(-7.3, 7.9, 64))  # Elements that agree at all of these share one integral.


def propriety(model: Model) -> list[PriorPropriety]:
    """For each parameter, in order. A prior whose arguments are parameters is judged given them."""
    judge = _Judge(model)
    return [judge(model.variables[name].array) for name in model.parameters if name not in model.observed]


def _verdict(name: str, area: Area) -> PriorPropriety:
    normalised = area.log is not None and abs(area.log) <= NORMALISED_WITHIN
    return PriorPropriety(
        name=name,
        status="normalised" if normalised else area.status,
        area=math.exp(area.log) if area.log is not None and abs(area.log) < 700 else None,
        log_area=area.log,
        reason=f"{area.reason[0].upper()}{area.reason[1:]}.",
    )


def _named(latents: Sequence[Latent]) -> Area:
    """Of `~` statements alone."""
    doubtful = [latent.source for latent in latents if not latent.source.proper]
    for source in doubtful:
        inner = source.d(ZERO) if isinstance(source, Ordered) else source
        if not inner.proper:
            return Area("improper", reason=f"`{inner.name}` has infinite mass on this range")
    if doubtful:
        return Area("finite", reason="the area is the chance that these elements fall in order, which is not known")
    given = ", whatever values its arguments take" if any(latent.reads for latent in latents) else ""
    return Area("finite", 0.0, f"`{latents[0].source.name}` integrates to 1{given}")


class _Judge:
    def __init__(self, model: Model) -> None:
        self._model, self._integrals = model, 0
        self._inline = Inliner(model.defines if model.prior_terms else [], [latent.array for latent in model.latents])
        self._terms = [part for term in model.prior_terms for part in _split(term.map(self._tidy))]

    def _tidy(self, expr: Expr) -> Expr:
        return simplify(self._inline(expr))

    def __call__(self, array: Array) -> PriorPropriety:
        model = self._model
        latents = [latent for latent in model.latents if latent.array is array]
        terms = [term for term in self._terms if array in upstream(term.reads, model.defines)]
        if not terms or not latents:
            return _verdict(array.name, _named(latents) if latents else Area("finite", 0.0, "it has no elements"))
        found = self._integrate(array, latents, terms)
        if found.status == "undecided" and self._is_bounded(terms):
            found = Area("finite", reason="its `log_prior` terms are bounded above and its other priors are proper")
        return _verdict(array.name, found)

    def _is_bounded(self, terms: Sequence[Score]) -> bool:
        model = self._model
        arrays = upstream([array for term in terms for array in term.reads], [*model.defines, *model.latents])
        proper = _named([latent for latent in model.latents if latent.array in arrays]).status == "finite"
        return proper and all(_ceiling(term.value) < math.inf for term in terms)

    def _integrate(self, array: Array, latents: Sequence[Latent], terms: list[Score]) -> Area:
        if any(latent.source.support.kind not in ("interval", "circle") for latent in latents):
            return Area("undecided", reason="`log_prior` terms are integrated only over single continuous numbers")
        elements = [element for term in terms if (element := _only_element(term, array)) is not None]
        if any(latent.reads for latent in latents) or len(elements) < len(terms):
            return Area("undecided", reason="its prior ties several numbers together, and only one is integrated over")
        for latent in latents:
            terms = terms + scores(latent, self._tidy(latent.source.log_density(latent.value)))
            elements.append(latent.target)
        if sum(map(operations, terms)) > MOST_OPERATIONS:
            return Area("undecided", reason="its prior takes too long to evaluate")
        density = _Separable(array, terms, elements)
        # A `log_prior` term that reads no parameter scales the prior too, and is a lone parameter's own.
        alone = len({latent.array for latent in self._model.latents if self._is_shaped(latent.array)}) == 1
        constants = [term for term in self._terms if alone and not term.reads]
        logs = [float(Frame().instances(term.loops, term.when).column(term.value).sum()) for term in constants]
        undecided = None
        for offset, lower, upper, count in _distinct(latents, density):
            if (integrals := self._integrals + 1) > MOST_INTEGRALS:
                return Area("undecided", reason="there are too many different densities to integrate")
            self._integrals = integrals
            found = log_area(partial(density.of, offset), lower, upper, density.landmarks, density.may_overflow)
            if found.status == "improper":
                return found
            undecided = found if found.log is None else undecided
            logs.append(count * (found.log or 0.0))
        if not math.isfinite(sum(logs)):
            return Area("undecided", reason="a constant `log_prior` term is not finite")
        return undecided or Area("finite", sum(logs), "its density was integrated numerically")

    def _is_shaped(self, array: Array) -> bool:
        return array in upstream([read for term in self._terms for read in term.reads], self._model.defines)


def _split(term: Score) -> Iterator[Score]:
    """Through sums and known multiples, for as long as that parts one unknown element from another."""
    pending = [(term.value, term.loops, 1.0)]
    while pending:
        value, loops, weight = pending.pop()
        op, args, loads = value.op, value.args, _loads(value)
        several = len(loads) > 1 or any(not load.free <= value.free for load in loads)
        if several and op in ("add", "neg"):
            pending += [(arg, loops, -weight if op == "neg" else weight) for arg in args]
        elif several and op == "sum":
            pending.append((args[0], (*loops, args[1]), weight))
        elif several and op == "mul" and args[0].op == "const":
            pending.append((args[1], loops, weight * args[0].payload))
        elif several and op == "div" and args[1].number:
            pending.append((args[0], loops, weight / args[1].payload))
        else:
            yield replace(term, value=weight * value, loops=loops)


def _loads(root: Expr) -> list[Expr]:
    return [expr for expr in postorder([root]) if expr.op == "load" and expr.payload.values is None]


def _only_element(term: Score, array: Array) -> Expr | None:
    """The one element that each row of a term reads."""
    loads = _loads(term.value)
    own = len(loads) == 1 and loads[0].payload is array and all(arg.known for arg in loads[0].args)
    return loads[0] if own and loads[0].free <= {variable.payload for variable in term.loops} else None


def _ceiling(value: Expr) -> float:
    """An upper bound, which also knows that the log of something bounded is bounded."""
    if value.op == "add":
        return min(value.upper, sum(map(_ceiling, value.args)))
    return min(value.upper, value.args[0].upper) if value.op in ("log", "log1p") else value.upper


class _Separable:
    """A sum of terms that each read one element of an array."""

    def __init__(self, array: Array, terms: Sequence[Score], elements: Sequence[Expr]) -> None:
        self._array, self._terms = array, []
        landmarks, operators = [np.zeros(0)], set()
        for term, element in zip(terms, elements, strict=True):
            rows = Frame().instances(term.loops, term.when)
            self._terms.append((term, rows, rows.offsets(element)))
            for expr in postorder([term.value]):
                operators.add(None if expr.known else expr.op)
                if expr.known and expr.op not in ("table", "routine") and rows.binds(expr):
                    landmarks.append(rows.column(expr)[:MOST_LANDMARKS])
        found = np.unique(np.concatenate(landmarks))
        found = found[np.isfinite(found)][:: 1 + found.size // MOST_LANDMARKS]
        self.landmarks, self.may_overflow = np.concatenate([found, -found]), bool(operators & {"exp", "expm1", "pow"})

    def of(self, offset: int, x: Floats) -> Floats:
        """The log density of one element."""
        found = np.zeros(x.size)
        for term, rows, offsets in self._terms:
            own = {variable: rows.column(variable)[offsets == offset] for variable in term.loops}
            if count := int((offsets == offset).sum()):
                step = max(VALUES_AT_ONCE // count, 1)
                for start in range(0, x.size, step):
                    frame = self._frame(x[start : start + step]).bind(own, count)
                    found[start : start + step] += frame.full(term.value).sum(axis=0)
        return found

    def of_all(self, x: Floats) -> Floats:
        found = np.zeros((self._array.size, x.size))
        for term, _, offsets in self._terms:
            np.add.at(found, offsets, self._frame(x).instances(term.loops, term.when).full(term.value))
        return found

    def _frame(self, x: Floats) -> Frame:
        return Frame({self._array: np.broadcast_to(x, (*self._array.shape, x.size))}, x.size)


def _distinct(latents: Sequence[Latent], density: _Separable) -> Iterator[tuple[int, float, float, int]]:
    """An element of each kind, with its bounds and the number of its kind."""
    with np.errstate(all="ignore"):
        samples = density.of_all(SAMPLE_POINTS)
    kinds: dict[tuple[float, float, bytes | int], list[int]] = {}
    for latent in latents:
        rows, support = Frame().instances(latent.loops, latent.when), latent.source.support
        ends = rows.column(support.lower).tolist(), rows.column(support.upper).tolist()
        for offset, lower, upper in zip(rows.offsets(latent.target).tolist(), *ends, strict=True):
            telling = np.isfinite(samples[offset]).sum() > 2  # A narrow window may lie between the points.
            kinds.setdefault((lower, upper, samples[offset].tobytes() if telling else offset), []).append(offset)
    for (lower, upper, _), offsets in kinds.items():
        yield offsets[0], lower, upper, len(offsets)
