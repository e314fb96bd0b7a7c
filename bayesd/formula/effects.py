"""Conditional effects: predictions along one or two columns, with the others held at typical values."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from bayesd.errors import InputError, LimitError, suggestion
from bayesd.formula.computing import columns_in
from bayesd.formula.description import in_field
from bayesd.formula.frame import Factor, factor_of
from bayesd.formula.groupings import Grouping
from bayesd.formula.parsing import parse, spell, split
from bayesd.formula.source import CHANCES, FormulaSource, formula_of
from bayesd.formula.spec import ConditionalEffects, Effect, EffectPoint, EffectsRequest, Label
from bayesd.formula.terms import PROCESSES, SMOOTHS, is_call
from bayesd.language.syntax import Call
from bayesd.posterior import Posterior
from bayesd.progress import Monitor, unwatched
from bayesd.schemas.questions import PredictionRequest

MOST_POINTS = 20_000  # Of all effects together.
FIGURES = {"mean", "sd", "median", "lower", "upper"}


def conditional_effects(
    posterior: Posterior, request: EffectsRequest, monitor: Monitor = unwatched
) -> ConditionalEffects:
    source = formula_of(posterior)
    columns = _Columns(source)
    for name in (name for name in request.conditions if name not in columns.all):
        message = f"The model predicts from no column `{name}`.{suggestion(name, columns.all)}"
        raise InputError(message, field=f"conditions.{name}")
    with in_field("effects"):
        chosen = [columns.named(text) for text in request.effects] or list(columns.defaults())
    if not chosen:
        raise InputError("The model has no predictors, so it has no conditional effects.", field="effects")
    grids = [list(product(*columns.axes(names, request.resolution))) for names in chosen]
    if sum(map(len, grids)) * max(len(source.response.categories), 1) > MOST_POINTS:
        message = f"That is past the limit of {MOST_POINTS:,} points. Name fewer `effects`, or lower `resolution`."
        raise LimitError(message, field="effects")
    effects, notes = [], list[str]()
    for names, grid in zip(chosen, grids, strict=True):
        present = {*names, *request.conditions}
        included = [grouping.title for grouping in source.groupings if set(_placing(grouping)) <= present]
        for name in (name for name in names if name not in columns.held):
            needs = [set(own) - present for own in map(_placing, source.groupings) if name in own]
            if all(needs):  # The curve would be flat, as if the column had no effect.
                others = "`, `".join(sorted(needs[0]))
                raise InputError(f"`{name}` has an effect only with `{others}`. Set `conditions`.", field="conditions")
        held = {name: columns.typical(name) for name in columns.held} | request.conditions
        held = {name: value for name, value in held.items() if name not in names}
        data = {**held, **dict(zip(names, map(list, zip(*grid, strict=True)), strict=True))}
        options = {"group_effects": included, "autocorrelation": False}
        question = PredictionRequest(data=data, kind=request.kind, prob=request.prob, options=options)
        answer = posterior.predict(question, monitor)
        by_category = source.chances is not None and request.kind == "mean"
        rows = [row for row in answer.summary if not by_category or row.name.startswith(f"{CHANCES}[")]
        places = product(grid, source.response.categories if by_category else [None])
        points = [
            EffectPoint(at=dict(zip(names, at, strict=True)), category=category, **row.model_dump(include=FIGURES))
            for (at, category), row in zip(places, rows, strict=True)
        ]
        effects.append(Effect(columns=list(names), conditions=held, points=points))
        notes += answer.notes
    return ConditionalEffects(response=source.response.title, effects=effects, notes=list(dict.fromkeys(notes)))


def _placing(grouping: Grouping) -> list[str]:
    return [name for node in grouping.membership.placing for name in columns_in(node)]


class _Columns:
    """The columns that a prediction reads, and the values that each takes."""

    def __init__(self, source: FormulaSource) -> None:
        self._frame, described = source.program.frame, source.described
        self._terms = [[name] for name in described.covariates()]
        self._stepped: set[str] = set()  # Numbers that the model knows only at their fitted values.
        held = []
        for terms in (predictor.terms for predictor in described.predictors.values()):
            slopes = [term for group in terms.groups for term in group.coefficients.population]
            smooth = [(call,) for call in terms.calls(*SMOOTHS, *PROCESSES)]
            for term in (*terms.population, *terms.monotonic, *slopes, *smooth):
                self._terms.append([name for variable in term for name in columns_in(variable)])
                for node in (node for variable in term for node in variable.walk() if isinstance(node, Call)):
                    if is_call(node, "mo", "factor", "as.factor", "ordered", "as.ordered", "C", "relevel"):
                        self._stepped.update(columns_in(node))
            held += [name for call in terms.calls("offset") for name in columns_in(call)]
        self._terms = [[name for name in dict.fromkeys(term) if name in self._frame.raw] for term in self._terms]
        needed = {key: list(columns_in(added.call)) for key, added in described.additions.items()}
        self._trials = needed.get("trials", [])
        held += [name for key in ("trials", "trunc", "se") for name in needed.get(key, ())]
        read = [*(name for term in self._terms for name in term), *held]
        self.held = [name for name in dict.fromkeys(read) if name in self._frame.raw]
        grouped = [name for grouping in source.groupings for name in _placing(grouping)]
        self._stepped.update(name for name in grouped if name not in self.held)
        self.all = [*self.held, *grouped]

    def defaults(self) -> Iterator[Sequence[str]]:
        """Of a pair, the numeric column comes first."""
        yield from dict.fromkeys((name,) for term in self._terms for name in term)
        pairs = {frozenset(term): term for term in self._terms if len(term) == 2}
        yield from (sorted(pair, key=lambda name: self._levels(name) is not None) for pair in pairs.values())

    def named(self, text: str) -> Sequence[str]:
        names = [text] if text in self.all else list(map(spell, split(parse(text), ":")))
        for name in (name for name in names if name not in self.all):
            raise InputError(f"The model predicts from no column `{name}`.{suggestion(name, self.all)}")
        if len(names) > 2 or len(set(names)) < len(names):
            raise InputError(f"An effect is one column or two, such as `x:f`, and `{text}` is not.")
        return names

    def _levels(self, name: str) -> list[Label] | None:
        """As the data hold them. None for a column that is continuous."""
        values = self._frame.column(name)
        if not (isinstance(values, Factor) or values.dtype == bool or name in self._stepped):
            return None
        firsts = np.unique(factor_of(values).codes, return_index=True)[1]
        return [x.item() if isinstance(x, np.generic) else x for x in self._frame.raw[name][firsts].tolist()]

    def typical(self, name: str) -> Label:
        if name in self._trials:
            return 1
        levels = self._levels(name)
        return levels[0] if levels else float(self._frame.raw[name].astype(np.float64).mean())

    def axes(self, names: Sequence[str], resolution: int) -> Iterator[list[Label]]:
        """A second numeric column is taken at its mean and one sd to either side."""
        for k, name in enumerate(names):
            if levels := self._levels(name):
                yield levels
                continue
            x = self._frame.raw[name].astype(np.float64)
            around = np.clip(x.mean() + x.std(ddof=min(len(x) - 1, 1)) * np.array([-1, 0, 1]), x.min(), x.max())
            yield np.unique(around if k else np.linspace(x.min(), x.max(), resolution)).tolist()
