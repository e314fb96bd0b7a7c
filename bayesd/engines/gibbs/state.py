"""What the sampler knows of a model, how it is tuned, and where its chains are."""

from typing import NamedTuple, Protocol

import numpy as np

from bayesd.arrays import Floats, Integers

LEVELS = 8  # An element with no more values than this has its own curvatures for each.


class Density(NamedTuple):
    """Compiled code and its memory. `codes` are whole numbers that stand for the discrete elements' values."""

    address: int
    state: int
    position: Floats  # (dimension, LANES)
    codes: Floats  # (elements, LANES)
    values: Floats  # (terms, LANES): the log density, or its terms one by one.
    gradient: Floats  # (dimension, LANES), or empty.


class Structure(NamedTuple):
    """The pairs of arrays named `x_starts` and `x` are the rows of a sparse matrix."""

    lower: Floats  # For each element.
    upper: Floats
    singly: Integers  # The elements that move one at a time, judged by the whole density.
    partner_starts: Integers  # For each element, the coordinates that are drawn afresh when it moves.
    partners: Integers
    owned: bool  # Each partner belongs to one element, whose value sets its scale.
    colour_starts: Integers  # Sets of elements that share no term, and so move all at once.
    colours: Integers
    term_starts: Integers  # For each element, the terms that read it.
    terms: Integers
    block: Integers  # Coordinates that may be drawn all together when an element moves.


class Tuning(NamedTuple):
    scales: Floats  # (dimension,)
    factor: Floats  # (dimension, dimension), applied before the scales; or empty.
    flight: Floats  # The step, the length of a trajectory and the target acceptance.
    strides: Floats  # Of each element's random walk.
    block_moves: int  # In each sweep.
    curvatures: Floats  # (partners, LEVELS)
    ridge: Floats  # (dimension + elements,): a direction to slide along; or empty.
    ridge_width: float


class Lanes(NamedTuple):
    """Four chains."""

    position: Floats
    codes: Floats
    gradient: Floats
    log_density: Floats


class MixedTarget(Protocol):
    density: Density
    term_density: Density
    structure: Structure
    tunable: bool

    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        """Dispersed points (dimension + elements, count), each with a finite density and gradient."""

    def retune(self, points: Floats, rng: np.random.Generator) -> Floats:
        """As for `engines.target.Target`, on points (dimension + elements, count)."""
