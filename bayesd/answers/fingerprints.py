"""Digests by which two models can be seen to score the same observations, or to share an improper prior."""

import hashlib
from collections.abc import Iterable

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.distributions import Distribution
from bayesd.distributions.restricted import CensoredAtBounds, CensoredByFlags, Weighted
from bayesd.distributions.support import NEG_INF
from bayesd.ir.evaluate import Frame, Instances
from bayesd.ir.expr import FALSE, ONE, Expr
from bayesd.ir.functions import where
from bayesd.ir.statements import Statement, upstream
from bayesd.ir.traverse import postorder
from bayesd.language.model import Model
from bayesd.rewrite.inlining import Inliner
from bayesd.rewrite.rules import simplify
from bayesd.schemas.assessments import Scored

KEPT_BITS = 34  # So that two ways to compute the same data agree.


def _rounded(values: Floats) -> Floats:
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(np.ldexp(fraction, KEPT_BITS)), exponent - KEPT_BITS) + 0.0)


def _digest(*parts: object) -> str:
    pieces = [part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode() for part in parts]
    return hashlib.sha256(b"".join(hashlib.sha256(piece).digest() for piece in pieces)).hexdigest()[:32]


def _contents(values: Floats) -> Floats:
    return np.sort(_rounded(values[~np.isnan(values)]), axis=None)


def scored(model: Model) -> tuple[Scored, Integers]:
    """With the order that sorts the observations, which is the same however they are named or split up."""
    with_gaps = {
        v.array: v.given.values[..., None] for v in model.variables.values() if v.given and v.given.values is not None
    }
    groups = []
    for observation in model.observations:
        events = Instances(Frame(with_gaps).instances(observation.loops, observation.when)).value(observation.value)
        groups.append(events.reshape(len(events), events.size // max(len(events), 1)))
    record, order = of_events(model.observed, groups)
    tables = [(v.given or v.array).values for v in model.variables.values() if not v.text]
    more = {
        "discrete": any(observation.source.support.discrete for observation in model.observations),
        "treatment": _treatment(model),
        "opaque": bool(model.likelihood_terms),
        "inputs": sorted({_digest(_contents(table)) for table in tables if table is not None and table.size > 1}),
    }
    return record.model_copy(update=more), order


def _treatment(model: Model) -> str:
    """Of the observations that do not count once and exactly: each one's value, weight and censoring."""
    found = [np.empty((0, 5))]
    for observation in model.observations:
        parts = _how_counted(observation.value.at(), observation.source) if not observation.value.rank else []
        if parts and all(part.known for part in parts):
            frame = Frame().instances(observation.loops, observation.when)
            rows = np.column_stack([Instances(frame).value(part) for part in parts])
            found.append(rows[(rows[:, 1:] != (1, 0, 0, -np.inf)).any(axis=1)])
    return _digest(np.array(sorted(_rounded(np.vstack(found)).tolist())))


def _how_counted(x: Expr, source: Distribution) -> list[Expr]:
    """The value, its weight, whether it is censored on the left and on the right, and the end of its interval."""
    weight, left, right, until = ONE, FALSE, FALSE, NEG_INF
    while isinstance(source, Weighted | CensoredByFlags | CensoredAtBounds):
        if isinstance(source, Weighted):
            weight = weight * source.weight
        elif isinstance(source, CensoredByFlags):
            left, right, until = source.left, source.right, where(x < source.until, source.until, NEG_INF)
        else:
            left, right = x <= source.lower, x >= source.upper
        source = source.d
    return [x, weight, left, right, until]


def of_events(names: list[str], groups: Iterable[Floats]) -> tuple[Scored, Integers]:
    """Of continuous observations. Each group is (observations, numbers in each)."""
    numbers, keys = [np.empty(0)], [np.empty(0)]
    for events in map(_rounded, groups):
        numbers.append(events.ravel())
        # One number for an event: its elements under weights that no other likely event matches.
        keys.append((np.nan_to_num(events) * np.sqrt(1 + np.pi * np.arange(events.shape[1]))).sum(axis=1))
    values, key = _contents(np.concatenate(numbers)), np.concatenate(keys)
    order = np.argsort(key, kind="stable")
    record = Scored(
        names=names,
        count=values.size,
        values=_digest(values),
        events=_digest(key[order]),
        arrangement=_digest(key),
        tied=bool((np.diff(key[order]) == 0).any()),
        discrete=False,
        opaque=False,
        inputs=[_digest(values)],
    )
    return record, order


def improper_priors(model: Model) -> dict[str, str]:
    """Equal digests mean the same density with the same constant, on the same elements of the same name."""
    inline = Inliner(model.defines, [latent.array for latent in model.latents])

    def digest(statement: Statement, roots: Iterable[Expr]) -> str:
        count = Frame().instances(statement.loops, statement.when).shape[0]
        return _digest(count, *(_structure(simplify(inline(root))) for root in roots))

    found = {}
    for name in model.improper_priors:
        variable = model.variables[name]
        parts = [
            digest(latent, [latent.source.log_density(latent.value), support.lower, support.upper])
            for latent in model.latents
            if latent.array is variable.array
            for support in [latent.source.support]
        ]
        parts += [
            digest(term, [term.value])
            for term in model.prior_terms
            if variable.array in upstream(term.reads, model.defines)
        ]
        found[name] = _digest(variable.labels, *sorted(parts))
    return found


def _structure(root: Expr) -> str:
    """Of an expression, without the identities of its loop variables and arrays."""
    digests: dict[Expr, str] = {}
    for expr in postorder([root]):
        own = expr.number if expr.op != "routine" else expr.payload.name
        if expr.op == "load":
            own = _digest(_rounded(expr.payload.values)) if expr.payload.values is not None else expr.payload.name
        arguments = [digests[arg] for arg in expr.args]
        digests[expr] = _digest(expr.op, own, sorted(arguments) if expr.op in ("add", "mul") else arguments)
    return digests[root]
