"""The affine map from whitened coordinates, where the sampler works, to the target's."""

from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats, Integers


class Metric(NamedTuple):
    """`point = centre + scale * mix(position)`, where `mix` is the identity, a dense factor or a low-rank stretch.

    The first axis of every array has one entry for each chain, or a single one that they share.
    Positions, points and gradients have the shape (chains, draws, dimension).
    """

    centre: Floats  # (copies, 1, dimension)
    scale: Floats  # (copies, 1, dimension)
    factor: Floats | None = None  # (copies, dimension, dimension); each row is a whitened axis.
    inverse: Floats | None = None  # Of the factor, which may be too ill-conditioned to invert in one go.
    basis: Floats | None = None  # (copies, rank, dimension), with orthonormal rows.
    stretch: Floats | None = None  # (copies, 1, rank)

    @property
    def shared(self) -> bool:
        return len(self.centre) == 1

    def take(self, chains: Integers | slice) -> "Metric":
        """The metrics of these chains."""
        return self if self.shared else Metric(*(part if part is None else part[chains] for part in self))  # type: ignore[arg-type]

    def stretched(self, vectors: Floats, power: int = 1) -> Floats:
        if self.basis is None or self.stretch is None:
            return vectors
        return vectors + ((vectors @ self.basis.mT) * (self.stretch**power - 1)) @ self.basis

    def points(self, positions: Floats) -> Floats:
        points = self.scale * (self.stretched(positions) if self.factor is None else positions @ self.factor)
        points += self.centre
        return points

    def positions(self, points: Floats) -> Floats:
        scaled = (points - self.centre) / self.scale
        return self.stretched(scaled, -1) if self.inverse is None else scaled @ self.inverse

    def whitened_gradients(self, gradients: Floats) -> Floats:
        scaled = gradients * self.scale
        return self.stretched(scaled) if self.factor is None else scaled @ self.factor.mT

    def target_gradients(self, whitened: Floats) -> Floats:
        return (self.stretched(whitened, -1) if self.inverse is None else whitened @ self.inverse.mT) / self.scale

    def log_volume(self) -> Floats:
        """The log determinant of each copy's map."""
        volume: Floats = np.log(self.scale).sum(axis=(1, 2))
        if self.factor is not None:
            return np.asarray(volume + np.linalg.slogdet(self.factor)[1])
        return volume if self.stretch is None else volume + np.log(self.stretch).sum(axis=(1, 2))

    def graininess(self) -> float:
        """The whitened length of a rounding error in the centre. Near one, doubles cannot resolve the posterior."""
        errors = np.spacing(np.abs(self.centre)) / self.scale
        return float((errors if self.inverse is None else errors @ np.abs(self.inverse)).max())

    def composed(self, centre: Floats, axes: Floats) -> "Metric":
        """A dense metric about the point `centre`, whose axes are the rows of `axes` in the present coordinates."""
        scale = self.scale if len(self.scale) == len(centre) else self.scale.repeat(len(centre), axis=0)
        inverse = np.asarray(np.linalg.inv(axes), np.float64)
        if self.factor is None or self.inverse is None:
            return Metric(centre, scale, self.stretched(axes), self.stretched(inverse.mT, -1).mT)
        return Metric(centre, scale, axes @ self.factor, self.inverse @ inverse)


def unit_metric(dimension: int) -> Metric:
    return Metric(np.zeros((1, 1, dimension)), np.ones((1, 1, dimension)))
