"""`gp()`: a Gaussian process with a squared exponential covariance, exact or in a basis of sines."""

import math
from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist, pdist
from scipy.special import gammainccinv

from bayesd.arrays import Flags, Floats
from bayesd.errors import LimitError
from bayesd.formula.computing import is_categorical, numbers
from bayesd.formula.design import Column, check_size
from bayesd.formula.frame import Frame
from bayesd.formula.parsing import Arguments, spell
from bayesd.formula.priors import within
from bayesd.formula.program import Program, joined, written
from bayesd.formula.smooths import MOST_FUNCTIONS, multipliers, points_of, stem_of
from bayesd.language.syntax import Call

MOST_EXACT = 400  # Distinct points. Each gradient costs their cube.
SLOW_EXACT = 60
MOST_PREDICTED = 1000
MOST_MEASURED = 2000  # Points between which all distances are taken.
JITTER = 1e-8  # Of the variance, to keep the covariance positive definite.
TAIL = 0.01


def length_scale_prior(shortest: float, longest: float) -> str:
    """The inverse gamma with 1% of its mass below one length and 1% above the other."""
    shortest = min(max(shortest, TAIL * longest), longest / 2)

    def excess(shape: float) -> float:
        return math.log(gammainccinv(shape, TAIL) / gammainccinv(shape, 1 - TAIL) * shortest / longest)

    shape = brentq(excess, 0.5, 1000)
    return f"inv_gamma({shape:.6g}, {shortest * gammainccinv(shape, TAIL):.6g})"


def _distances(distinct: Floats) -> tuple[float, float]:
    """The shortest and the longest."""
    if distinct.shape[1] == 1:
        return float(np.diff(distinct[:, 0]).min()), float(np.ptp(distinct))
    outermost = np.argsort(np.square(distinct - distinct.mean(axis=0)).sum(axis=1))[-MOST_MEASURED:]
    between = pdist(distinct[outermost])
    return float(between.min()), float(between.max())


def write_process(call: Call, parameter: str, program: Program) -> list[str]:
    """What the term adds to its predictor."""
    arguments = Arguments(call, "k c by scale cov gr iso", variadic=True)
    arguments.choice("cov", ["exp_quad"])
    if not arguments.flag("gr", True) or not (arguments.flag("iso", True) or len(arguments.columns) == 1):
        raise arguments.fault("supports neither `gr = FALSE` nor `iso = FALSE`.")
    return [_Process(arguments, curve, parameter, program).write() for curve in multipliers(arguments, program.frame)]


class _Process:
    def __init__(self, arguments: Arguments, curve: Column | None, parameter: str, program: Program) -> None:
        self._arguments, self._curve, self._program = arguments, curve, program
        by, frame, stem = arguments.get("by"), program.frame, joined(parameter, stem_of(arguments))
        self._of_level = by is not None and is_categorical(by, frame)
        self._name = stem + (curve.name if curve else "")
        self._distinct = np.unique(points_of(arguments.columns, frame)[self._used(frame)], axis=0)
        if len(self._distinct) < 2:
            raise arguments.fault("needs at least two different values" + " in each level" * self._of_level + ".")
        shortest, longest = _distances(self._distinct)
        self._unit = longest if arguments.flag("scale", True) else 1.0
        self._sd = program.deviation(f"sdgp_{self._name}", [f"sdgp_{stem}", joined("sdgp", parameter), "sdgp"])
        classes = [f"lscale_{stem}", joined("lscale", parameter), "lscale"]
        prior = length_scale_prior(shortest / self._unit, longest / self._unit)
        self._length = program.scalar(f"lscale_{self._name}", classes, prior, within(0))

    def _used(self, frame: Frame) -> Flags:
        return self._curve.values(frame) != 0 if self._curve and self._of_level else np.ones(frame.rows, np.bool_)

    def write(self) -> str:
        values = self._exact() if self._arguments.get("k") is None else self._approximate()
        return f"{self._program.column(self._curve)} * ({values})" if self._curve else values

    def _extended(self, frame: Frame) -> tuple[Floats, Floats]:
        """The fitted points followed by any others, and each row's number among them."""
        number = {point: k for k, point in enumerate(map(tuple, self._distinct.tolist()), 1)}
        points, used, index = points_of(self._arguments.columns, frame), self._used(frame), np.ones(frame.rows)
        index[used] = [number.setdefault(point, len(number) + 1) for point in map(tuple, points[used].tolist())]
        if len(number) > MOST_PREDICTED:
            message = f"`{spell(self._arguments.call)}` can hold {MOST_PREDICTED:,} points. Predict fewer at a time."
            raise LimitError(message, field="data")
        return np.array(list(number)) / self._unit, index

    def _exact(self) -> str:
        program, count, term = self._program, len(self._distinct), spell(self._arguments.call)
        advice = "Add `k = 20` or more for the approximation, which is far quicker."
        if count > MOST_EXACT:
            raise LimitError(f"`{term}` has {count:,} distinct points, past the limit of {MOST_EXACT}. {advice}")
        if count > SLOW_EXACT:
            program.notes.append(f"`{term}` is exact over {count} points. {advice}")

        def squares(frame: Frame) -> Floats:
            points = self._extended(frame)[0]
            return np.asarray(cdist(points, points, "sqeuclidean"))

        apart = program.data(f"squared_distance_{self._name}", squares)
        values = written(program.claim(f"f_{self._name}"))
        correlation = f"exp(-{apart} / (2 * {self._length}^2)) + {JITTER} * identity(rows({apart}))"
        program.effects.append(f"{values} ~ multi_normal(rep(0, rows({apart})), {self._sd}^2 * ({correlation}))")
        return f"{values}[{program.data(f'point_{self._name}', lambda frame: self._extended(frame)[1])}]"

    def _approximate(self) -> str:
        """Solin and Särkkä (2020), with the box that brms chooses."""
        program, arguments, dimensions = self._program, self._arguments, self._distinct.shape[1]
        size, reach = arguments.count("k", 1, 1, MOST_FUNCTIONS), arguments.get("c")
        check_size(spell(arguments.call), program.frame.rows, size**dimensions)
        centre = self._distinct.mean(axis=0)
        fitted = (self._distinct - centre) / self._unit
        edge = (float(numbers(reach, program.frame)[0]) if reach else 1.25) * max(1.0, np.ptp(fitted))
        if not edge > np.abs(fitted).max():
            raise arguments.fault("needs a larger `c`, so that its box holds the data. 1.25 is usual.")
        frequencies = np.array(list(product(range(1, size + 1), repeat=dimensions))) * math.pi / (2 * edge)

        def sines(frame: Frame) -> Floats:
            given = points_of(arguments.columns, frame)
            x, columns = (
                (given - centre) / self._unit,
                np.full((frame.rows, len(frequencies)), edge ** (-dimensions / 2)),
            )
            for k, variable in enumerate(arguments.columns):
                inside = (np.abs(x[:, k]) < edge) | ~self._used(frame)
                frame.insist(inside, spell(variable), "must lie in the box of `gp` (widen it with `c`)", given[:, k])
                columns *= np.sin(np.outer(x[:, k] + edge, frequencies[:, k]))
            return columns

        squares = program.data(f"squared_frequency_{self._name}", lambda _: np.square(frequencies).sum(axis=1))
        weights = written(program.claim(f"w_{self._name}"))
        height = f"(sqrt(2 * pi()) * {self._length})" + f"^{dimensions}" * (dimensions > 1)
        spectrum = f"{height} * exp(-{self._length}^2 * {squares} / 2) + {JITTER**2:g}"
        program.effects.append(f"{weights}[1:{len(frequencies)}] ~ normal(0, {self._sd} * sqrt({spectrum}))")
        return f"{program.data(f'sines_{self._name}', sines)} @ {weights}"
