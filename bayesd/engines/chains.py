"""A set of chains: the memory of the native code, and the jobs that it can be given."""

from typing import NamedTuple

import numpy as np

from bayesd.arrays import LANES, Floats, aligned_zeros
from bayesd.engines.clock import Clock
from bayesd.engines.evaluate import evaluate
from bayesd.engines.metric import Metric
from bayesd.engines.native import machine, state
from bayesd.engines.target import Target

NEVER = 2**62


class Transition(NamedTuple):
    """How a chain moves: a NUTS tree in every `tree_period` draws, and flights between them."""

    tree_period: int = 1
    flight_steps: int = 0
    flight_spread: int = 0  # The most by which a flight's steps differ from `flight_steps`.
    flight_step: float = 0.0


NUTS = Transition()


class Tuning(NamedTuple):
    """How the step of the trees is adapted in warm-up."""

    max_depth: int
    gain: float
    target_accept: float
    least_step: float


def _padded(count: int) -> int:
    return -(-count // LANES) * LANES


class Chains:
    """Chains in whole groups of four, since spare lanes cost nothing. Each job starts from given positions."""

    def __init__(self, target: Target, count: int, rng: np.random.Generator, clock: Clock) -> None:
        self.target, self.clock, self.count, self.dimension = target, clock, _padded(count), target.dimension
        self._width = _padded(self.dimension)
        self._vectors = aligned_zeros(self.count, state.VECTORS, self._width)
        self._matrices = self._draws = self._journal = np.empty(0)
        self.records = np.zeros(self.count, state.CHAIN)
        self.records["random"] = rng.bit_generator.random_raw(self.count).view(np.int64)
        self.records["vectors"] = self._vectors.ctypes.data + self._vectors.strides[0] * np.arange(self.count)
        jobs = np.zeros(1, state.JOB)
        self._job, self._address = jobs[0], jobs.ctypes.data
        self._set(dimension=self.dimension, size=8 * self._width)
        self._set(chains=self.records.ctypes.data, chain_count=self.count)
        self.bind()

    @property
    def gradient_calls(self) -> int:
        return int(self._job["calls"])

    def bind(self) -> None:
        """Look up the target's addresses, which may change when it is retuned."""
        target = self.target
        self._set(function=target.address, state=target.state, log_density=target.log_density.ctypes.data)
        self._set(position=target.position.ctypes.data, gradient=target.gradient.ctypes.data)

    def use(self, metric: Metric) -> None:
        """Work in the whitened coordinates of `metric` from now on."""
        self._vectors[:, state.CENTRE, : self.dimension] = metric.centre[:, 0]
        self._vectors[:, state.SCALE, : self.dimension] = metric.scale[:, 0]
        self._set(dense=metric.factor is not None, rank=0 if metric.basis is None else metric.basis.shape[1])
        if metric.factor is not None:
            self._use_matrices(metric.factor, metric.factor.mT)
        elif metric.basis is not None and metric.stretch is not None:
            self._use_matrices(metric.basis.mT, (metric.stretch.mT - 1) * metric.basis)

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """The target's log densities and gradients at points of any leading shape."""
        rows = points.reshape(-1, self.dimension)
        log_densities, gradients, done = np.empty(len(rows)), np.empty(rows.shape), 0
        while done < len(rows):
            end = min(done + LANES * self.clock.grant(), len(rows))
            log_densities[done:end], gradients[done:end] = evaluate(self.target, rows[done:end])
            calls = _padded(end - done) // LANES
            self.clock.charge(calls)
            self._job["calls"] += calls
            done = end
        return log_densities.reshape(points.shape[:-1]), gradients.reshape(points.shape)

    def climb(self, positions: Floats, calls: int, first_move: float) -> tuple[Floats, Floats]:
        """Where each chain is after at most `calls` trials uphill, and its gradient there."""
        self._set(climb_calls=calls, divergence_limit=NEVER)
        self.records["step"] = first_move
        self._run(positions, 1, vectors=2)
        return self._recorded(0), self._recorded(1)

    def adapt(self, positions: Floats, count: int, transition: Transition, tuning: Tuning) -> tuple[Floats, Floats]:
        """The positions and gradients of `count` warm-up draws, during which the step of the trees is tuned."""
        self._set(climb_calls=0, divergence_limit=NEVER, **tuning._asdict(), **transition._asdict())
        self._run(positions, count, vectors=2)
        return self._recorded(0), self._recorded(1)

    def draw(
        self, positions: Floats, count: int, transition: Transition, max_depth: int, divergence_limit: int
    ) -> None:
        """Make `count` draws with all tuning frozen, or stop at the divergence that reaches the limit."""
        self._set(climb_calls=0, divergence_limit=divergence_limit, max_depth=max_depth, gain=0.0)
        self._set(**transition._asdict())
        self._run(positions, count, vectors=1)

    def drawn(self) -> Floats:
        """The positions from the last job, as far as every chain came. They last until the next job."""
        return self._recorded(0)[:, : self.records["recorded"].min()]

    def export(self, points: Floats, offset: int) -> int:
        """Write those draws, if at least four, into `points` (dimension, chains, draws). Returns their number."""
        count: int = self.drawn().shape[1]
        if count < LANES:
            return 0
        if points.shape[0] != self.dimension or points.shape[1] > self.count or points.shape[2] < offset + count:
            raise ValueError(f"{count} draws at {offset} do not fit in {points.shape}")
        machine.export(self._address, count, points, offset)
        return count

    def journal(self, count: int) -> Floats:
        """What was noted beside the first draws of the last job, as (JOURNAL, chains, draws)."""
        entries = self._journal[:, :count].transpose(2, 0, 1).copy()
        entries[: state.TOTALS, :, 1:] -= self._journal[:, : max(count - 1, 0), : state.TOTALS].transpose(2, 0, 1)
        return entries

    def _recorded(self, vector: int) -> Floats:
        return self._draws[:, :, vector, : self.dimension]

    def _set(self, **fields: float) -> None:
        for name, value in fields.items():
            self._job[name] = value

    def _use_matrices(self, first: Floats, second: Floats) -> None:
        room = max(first.shape[1] * _padded(first.shape[2]), second.shape[1] * _padded(second.shape[2]))
        self._matrices = aligned_zeros(len(first), 2, room)
        for index, matrix in enumerate((first, second)):
            copies, rows, columns = matrix.shape
            flat = self._matrices[:, index, : rows * _padded(columns)]
            flat.reshape(copies, rows, -1)[..., :columns] = matrix
        stride = 16 * room if len(first) > 1 else 0
        self._set(matrices=self._matrices.ctypes.data, matrix_bytes=8 * room, matrix_stride=stride)

    def _run(self, positions: Floats, count: int, vectors: int) -> None:
        self._vectors[:, state.START, : self.dimension] = positions[:, -1]
        self._draws = np.empty((self.count, count, vectors, self._width))
        self._journal = np.empty((self.count, count, len(state.JOURNAL)))
        self._set(journal=self._journal.ctypes.data)
        self._set(wanted=count, draws=self._draws.ctypes.data, row_bytes=8 * vectors * self._width)
        machine.begin(self._address)
        while self._job["unfinished"]:
            self.clock.charge(machine.advance(self._address, self.clock.grant()))
