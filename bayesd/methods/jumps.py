"""Whether a model's density jumps, which gradients cannot see.

Besides the edge of an observation's support, only a comparison or a `floor` of a parameter can make it jump.
In such a model, the place where each one flips is found by bisection, and the density is compared on both sides.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.compiler.forward import Forward
from bayesd.errors import Place
from bayesd.ir.expr import Array, Expr, node
from bayesd.ir.functions import where
from bayesd.ir.statements import Define, Statement, needed
from bayesd.ir.traverse import occurrences, postorder
from bayesd.language.model import Model
from bayesd.methods.continuous import prior_points
from bayesd.rewrite.bounds import first_wall

SWITCHES = ("lt", "le", "floor")
MOST_SWITCHES = 32
POINTS = 16  # Of each kind, between which crossings are sought.
LINES = 8  # For each switch.
BISECTIONS = 44
SMALLEST_JUMP = 1e-3  # Nats.


class Switch(NamedTuple):
    total: Expr  # Over all its iterations, so it changes where any one of them flips.
    op: str
    place: Place | None


def density_jumps(model: Model) -> str | None:
    """Why the density of a model with continuous parameters is discontinuous, or None if it seems not to be."""
    if wall := first_wall(model):
        return f"The density drops to zero where the parameters rule out a value of `{wall}`."
    switches = list(_switches(model))
    if not switches or not all(latent.source.support.continuous for latent in model.sampled):
        return None
    switches = switches[:: 1 + len(switches) // (MOST_SWITCHES + 1)]
    with np.errstate(all="ignore"):
        culprit = _first_to_jump(CompiledModel(model, brief=True), switches)
    if culprit is None:
        return None
    cause = "`floor`" if culprit.op == "floor" else "comparison"
    line = f" on line {culprit.place.line}" if culprit.place else ""
    return f"The density jumps where the {cause}{line} changes with the parameters."


def _is_switch(expr: Expr) -> bool:
    """A test against infinity only guards a formula such as `log_sum_exp`."""
    return expr.op in SWITCHES and not expr.known and not any(arg.number in (-np.inf, np.inf) for arg in expr.args)


def _switches(model: Model) -> Iterator[Switch]:
    scored: list[Statement] = [*model.sampled, *model.prior_terms]
    scored += [] if model.prior_only else [*model.observations, *model.likelihood_terms]
    for statement in [*needed([array for s in scored for array in s.reads], model.defines), *scored]:
        # What lies under these marks guards an argument or an index, and is not the user's choice between values.
        nodes = postorder(statement.inputs, lambda expr: () if expr.known or expr.op == "required" else expr.args)
        if written := {expr for expr in nodes if _is_switch(expr)}:
            for expr, loops, when in occurrences(
                statement.inputs, written.__contains__, statement.loops, statement.when
            ):
                total = where(when, expr, 0)
                for variable in reversed(loops):
                    total = node("sum", (total, variable))
                yield Switch(total, expr.op, statement.place)


def _scattered(target: CompiledModel, rng: np.random.Generator) -> Floats:
    """Points near the starts, from the prior, and far out along one coordinate, where a threshold may lie."""
    near = [target.starts(rng, POINTS, spread) for spread in (0.1, 0.3, 1.0)]
    far = target.starts(rng, 4 * POINTS, 0.3)
    distances = rng.choice([-1.0, 1.0], len(far)) * 10 ** rng.uniform(0, 10, len(far))
    far[np.arange(len(far)), np.arange(len(far)) % target.dimension] += distances
    points = np.vstack([*near, prior_points(target, rng, POINTS), far])
    return np.asarray(points[np.isfinite(points).all(axis=1)])


def _first_to_jump(target: CompiledModel, switches: list[Switch]) -> Switch | None:
    coordinates, totals = target.coordinates, Array("switches", (len(switches),))
    defines = [*coordinates.forward, *(Define(totals[k], switch.total) for k, switch in enumerate(switches))]
    forward = Forward(defines, [totals], [coordinates.position, *target.guide_values(1)])

    def states(points: Floats) -> Floats:
        return forward({coordinates.position: points.T} | target.guide_values(len(points)), len(points))[totals]

    points = _scattered(target, np.random.default_rng(0))
    found, possible = states(points), np.isfinite(target.evaluate(points)[0])
    lines = [
        (k, start, end)
        for k, state in enumerate(found)
        for start in np.flatnonzero(possible)[::4][:LINES]
        for end in start + np.flatnonzero(np.roll(np.abs(state - state[start]) > 0, -start))[:1]
    ]
    if not lines:
        return None
    owners, starts, ends = np.array(lines).T
    inside, outside = points[starts], points[ends % len(points)]
    for _ in range(BISECTIONS):
        middle = (inside + outside) / 2
        same = (states(middle)[owners, np.arange(len(lines))] == found[owners, starts])[:, None]
        inside, outside = np.where(same, middle, inside), np.where(same, outside, middle)
    gap = outside - inside
    before, near, far, beyond = (target.evaluate(inside + k * gap)[0] for k in (-100, -2, 3, 101))
    slopes = np.abs(near - before) + np.where(np.isneginf(far), 0, np.abs(beyond - far))
    # A density that falls steadily to zero meets its wall without a jump, and shows that by its slope.
    jumps = np.where(np.isneginf(far), slopes < SMALLEST_JUMP, np.abs(far - near) > slopes + 1e-9 * np.abs(near))
    jumps &= np.isfinite(near) & (np.abs(far - near) > SMALLEST_JUMP)
    return switches[owners[jumps.argmax()]] if jumps.any() else None
