"""The evidence of a model with continuous parameters: bridge sampling, on new chains where the fit's fall short."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bayesd import limits
from bayesd.analysis.bridge import Estimate, bridge
from bayesd.arrays import Floats
from bayesd.compiled import GUIDE_POINTS, CompiledModel
from bayesd.elements import Layout
from bayesd.engines import sample as nuts
from bayesd.engines.metropolis import sample as metropolis
from bayesd.errors import BayesdError
from bayesd.ir.expr import Array
from bayesd.labels.alignment import Labelling
from bayesd.labels.symmetry import find_symmetries
from bayesd.language.model import Model
from bayesd.progress import Monitor
from bayesd.settings import Settings

TARGET_ERROR = 0.02
AIM = 0.8  # Of the target, so that one more run is usually enough.
GUIDE_ROUNDS = 2  # The second sees the effects below an effect through their own guides.
FEWEST_NEW_DRAWS = 1000
MOST_GROWTH = 8
MOST_VALUES = 40_000_000  # In one run of new chains. Past this, runs are repeated and pooled.
MOST_RUNS = 32
SAMPLING_SHARE = 0.6  # Of the time left. The rest is for the bridge.
LARGEST_BLUR = 0.01  # Of a coordinate's sd, that rounding a stored value may cause.
BLUR_DRAWS = 512


class Bridging:
    """`variables` holds the fit's draws, `shape` (chains, draws) of them, and `settings` has its seed and method."""

    def __init__(
        self,
        model: Model,
        variables: Mapping[Array, Floats],
        shape: Sequence[int],
        settings: Settings,
        monitor: Monitor,
    ) -> None:
        self._deadline = time.monotonic() + settings.max_seconds
        self._shape, self._settings, self._monitor = shape, settings, monitor
        self._rng = np.random.default_rng([settings.seed or 0, 0xB1D6E])
        self._target, self._layout = CompiledModel(model, settings.init), Layout(model)
        self._sampled = {latent.array for latent in model.sampled}
        self._rows = self._layout.pack(variables, math.prod(shape))
        # The labelling and the guides come from the first halves, like the proposal, to leave the rest independent.
        self._early = np.arange(math.prod(shape)).reshape(shape)[:, : shape[1] // 2].ravel()
        early = self._rows[:, self._early[:: 1 + self._early.size // 1000]]
        self.labelling = Labelling(find_symmetries(model, self._layout, early, monitor), self._layout, early, monitor)

    def estimate(self, use_fit: bool = True) -> Estimate:
        """The draws of an approximation are not the posterior's, and then `use_fit` is false."""
        if not self._target.dimension:
            return self._bridge(np.empty((0, 1, 1)))
        points = self._fitted_points() if use_fit else None
        best = None if points is None else self._bridge(points)
        del points, self._rows
        chains = max(self._settings.chains, 4)
        most = min(max(MOST_VALUES // (chains * self._target.dimension), FEWEST_NEW_DRAWS // 10), limits.DRAWS)
        draws = 0 if best is None else math.prod(self._shape) // chains
        largest: list[Estimate] = []
        shortfall = "more draws were not helping"
        for _ in range(MOST_RUNS):
            if best and best.error is not None and best.error < TARGET_ERROR and best.reliable:
                return best
            growth = (best.error / (AIM * TARGET_ERROR)) ** 2 if best and best.error else 2
            before, draws = draws, min(max(int(draws * min(max(growth, 2), MOST_GROWTH)), FEWEST_NEW_DRAWS), most)
            new, complete = self._from_new_chains(chains, draws)
            if complete and new.reliable and draws == most:
                largest.append(new)
                new = _pooled(largest)
            previous, best = best, new if best is None or _is_better(new, best) else best
            if not complete:
                shortfall = "time ran out: raise `settings.max_seconds`"
                break
            helped = previous and new.error and previous.error and new.error < previous.error and draws > before
            if not new.reliable and not helped and previous is not None:
                break
        assert best is not None
        if best.error is None or best.error < TARGET_ERROR:
            return best
        return replace(best, notes=[*best.notes, f"The error is still above {TARGET_ERROR}, because {shortfall}."])

    def _position(self, rows: Floats, rng: np.random.Generator) -> Floats:
        return self._target.position_of(self._layout.unpack(rows, self._sampled), rows.shape[1], rng)

    def _rows_at(self, position: Floats) -> Floats:
        return self._layout.pack(self._target.variables(position), position.shape[1])

    def _fitted_points(self) -> Floats | None:
        """None if the stored values have lost their coordinates to rounding, as 1 - 1e-20 has."""
        rows, rng = self._rows, self._rng
        self.labelling.relabel(rows)
        some = rows[:, self._early[np.linspace(0, self._early.size - 1, GUIDE_POINTS).astype(np.intp)]]
        for _ in range(GUIDE_ROUNDS if self._target.tunable else 0):
            self._target.fit_guides(self._position(some, rng).T, rng)
        points = self._position(rows, rng)
        if not np.isfinite(points).all():
            return None
        some = rows[:, :: 1 + rows.shape[1] // BLUR_DRAWS]
        rounded = np.nextafter(some, rng.choice([-np.inf, np.inf], some.shape))
        exact, nudged = (self._position(values, np.random.default_rng(0)) for values in (some, rounded))
        sharp = np.abs(nudged - exact) <= LARGEST_BLUR * exact.std(axis=1, keepdims=True)
        return points.reshape(-1, *self._shape) if sharp.all() else None

    def _from_new_chains(self, chains: int, draws: int) -> tuple[Estimate, bool]:
        """And whether there was time to finish."""
        now, seed = time.monotonic(), int(self._rng.integers(2**63))
        settings = self._settings.model_copy(update={"chains": chains, "draws": draws, "seed": seed, "warmup": None})
        deadline = now + SAMPLING_SHARE * (self._deadline - now)
        engine = metropolis if settings.method == "metropolis" else nuts
        try:
            run = engine.sample(self._target, settings, lambda *_: True, self._monitor, deadline, draws)
        except BayesdError as error:
            reason = f"The estimate needs new chains, and they failed. {error.message}"
            return Estimate(None, None, False, [reason]), time.monotonic() < deadline
        points = run.points
        if self.labelling:
            for chain in range(chains):
                rows = self._rows_at(points[:, chain])
                moved = ~self.labelling.keeps(rows)
                self.labelling.relabel(rows := rows[:, moved])
                points[:, chain, moved] = self._position(rows, self._rng)
        complete = run.recipe["stopped_at"] is None
        # To the engine, chains with different labels are in different modes. The bridge judges them relabelled.
        doubts = [] if self.labelling and complete else list(run.problems)
        if run.divergences > points[0].size // 1000:
            doubts.append(f"{run.divergences:,} trajectories diverged in the new chains that the estimate needed.")
        found = self._bridge(points)
        return replace(found, reliable=found.reliable and not doubts, notes=found.notes + doubts), complete

    def _bridge(self, points: Floats) -> Estimate:
        """The density is kept to one labelling, and multiplied by their number."""

        def log_density(proposed: Floats) -> Floats:
            values = self._target.evaluate(proposed)[0]
            if not self.labelling:
                return values
            with np.errstate(all="ignore"):
                kept = self.labelling.keeps(self._rows_at(proposed.T))
            return np.where(kept, values + math.log(self.labelling.count), -np.inf)

        return bridge(log_density, points, self._rng, self._monitor, self._deadline)


def _is_better(new: Estimate, old: Estimate) -> bool:
    """An error from few draws is often too small, so the larger run wins unless it is in doubt or far worse."""
    if new.error is None or old.error is None:
        return old.error is None
    return new.reliable > old.reliable or (new.reliable == old.reliable and new.error < 1.5 * old.error)


def _pooled(runs: Sequence[Estimate]) -> Estimate:
    """Independent runs of one size."""
    logs, errors = np.array([(run.log_evidence, run.error) for run in runs], np.float64).T
    variance = max(np.square(errors).mean(), logs.var(ddof=1) if len(runs) > 3 else 0.0)
    return Estimate(float(logsumexp(logs)) - math.log(len(runs)), math.sqrt(variance / len(runs)), True, [])
