"""What is believed about A: its fixed elements, the priors of the others, and those of det(A) and H = inverse(A)."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from bayesd.arrays import Floats
from bayesd.distributions import NAMES, Distribution
from bayesd.errors import InputError
from bayesd.ir.evaluate import Frame, constant
from bayesd.ir.expr import Array
from bayesd.ir.tensor import whole_array
from bayesd.language import syntax
from bayesd.language.priors import in_prior, parse_prior, read_prior
from bayesd.language.writing import write

IMPACT = re.compile(r"H\[\s*([0-9]{1,3})\s*,\s*([0-9]{1,3})\s*\]")


@dataclass(frozen=True)
class Prior:
    text: str  # In the model language.
    distribution: Distribution
    lower: float
    upper: float

    def density(self, x: Floats) -> Floats:
        """Between its bounds. A discrete prior has none."""
        if self.distribution.support.discrete:
            return np.full(len(x), np.nan)
        point = Array("x", ())
        with np.errstate(all="ignore"):
            return np.exp(Frame({point: x}, len(x)).full(self.distribution.log_density(whole_array(point))))


class Structure:
    """`fixed`, `fixed_impacts` and `fixed_det` hold the values that no draw can change, and NaN for the others."""

    def __init__(self, elements: Sequence[Sequence[float | str]], further: Mapping[str, float | str]) -> None:
        self.size = len(elements)
        self.fixed = np.full((self.size, self.size), np.nan)
        self.free: dict[tuple[int, int], Prior] = {}
        self.further: dict[str, Prior] = {}  # By the name of `det_A` or of an element of `H`.
        self.notes: list[str] = []
        for i, row in enumerate(elements):
            if len(row) != self.size:
                message = f"`A` must be square. It has {self.size} rows, but row {i + 1} has {len(row)} elements."
                raise InputError(message, field=f"model.A.{i}")
            for j, element in enumerate(row):
                found = _read(element, f"A[{i + 1},{j + 1}]", f"model.A.{i}.{j}")
                if isinstance(found, Prior):
                    self.free[i, j] = found
                else:
                    self.fixed[i, j] = found
        if not self.free:
            raise InputError("Every element of `A` is fixed. Give at least one of them a prior.", field="model.A")
        self.fixed_det, self.fixed_impacts = _consequences(self.fixed)
        named: set[str] = set()
        for key, prior in further.items():
            name, value = self._target(key)
            if name in named:
                raise InputError(f"`{name}` is given two priors.", field=f"model.priors.{key}")
            named.add(name)
            self._add(name, value, prior, f"model.priors.{key}")

    def _target(self, key: str) -> tuple[str, float]:
        """The usual spelling of a key of `priors`, and its fixed value."""
        if key == "det_A":
            return key, self.fixed_det
        i, j = map(int, match.groups()) if (match := IMPACT.fullmatch(key)) else (0, 0)
        if not (1 <= i <= self.size and 1 <= j <= self.size):
            raise InputError(
                f"`{key}` takes no prior here. `det_A` does, and `H[1,1]` to `H[{self.size},{self.size}]`.",
                field=f"model.priors.{key}",
            )
        return f"H[{i},{j}]", self.fixed_impacts[i - 1, j - 1]

    def _add(self, name: str, value: float, given: float | str, field: str) -> None:
        prior = _read(given, name, field)
        if not isinstance(prior, Prior) or prior.distribution.support.kind != "interval":
            message = f"`{name}` follows from `A`, so it needs a density, such as a narrow `normal`, for its prior."
            raise InputError(message, field=field)
        if math.isnan(value):
            self.further[name] = prior
        elif prior.lower < value < prior.upper:
            self.notes.append(f"The fixed elements of `A` make `{name}` {value:g}, so its prior has no effect.")
        else:
            raise InputError(f"The fixed elements of `A` make `{name}` {value:g}, against its prior.", field=field)

    @property
    def priors(self) -> dict[str, Prior]:
        """By name: those of the free elements, in order, and then the further ones."""
        return {f"A[{i + 1},{j + 1}]": prior for (i, j), prior in self.free.items()} | self.further

    def determinants(self, draws: Floats) -> Floats:
        """Of draws of A, (n, n, draws)."""
        return np.asarray(np.where(np.isnan(self.fixed_det), np.linalg.det(draws.T), self.fixed_det))

    def impacts(self, draws: Floats) -> Floats:
        """H, in the same shape. It is NaN in a singular draw, which a discrete prior can give."""
        singular = np.linalg.slogdet(draws.T).sign == 0
        impacts = np.ascontiguousarray(np.linalg.inv(np.where(singular, np.eye(self.size)[..., None], draws).T).T)
        impacts[..., singular] = np.nan
        return np.where(np.isnan(self.fixed_impacts)[..., None], impacts, self.fixed_impacts[..., None])

    def is_recursive(self) -> bool:
        """Whether some order of its rows and columns makes A triangular, with a diagonal of known signs."""
        signs = np.sign(self.fixed)  # NaN stands for either sign.
        for position, prior in self.free.items():
            signs[position] = 1 if prior.lower >= 0 else -1 if prior.upper <= 0 else np.nan
        while signs.size:
            single = np.argwhere((np.abs(signs) == 1) & (np.count_nonzero(signs, axis=1) == 1)[:, None])
            if not single.size:
                return False
            signs = np.delete(np.delete(signs, single[0, 0], axis=0), single[0, 1], axis=1)
        return True


def _read(given: float | str, name: str, field: str) -> Prior | float:
    with in_prior(name, field):
        found = read_prior(tree := _with_mirrors(parse_prior(given)))
        if isinstance(found, Distribution):
            return Prior(write(tree), found, constant(found.support.lower), constant(found.support.upper))
        if not math.isfinite(found):
            raise InputError("A fixed value must be one finite number.")
        return found


def _with_mirrors(node: syntax.Node) -> syntax.Node:
    """A minus before a distribution becomes the language's `mirrored`."""
    match node := node.map(_with_mirrors):
        case syntax.Unary(operator="-", operand=syntax.Call(function=function) as inner) if function in NAMES:
            return syntax.Call(node.place, "mirrored", (inner,))
    return node


def _consequences(fixed: Floats) -> tuple[float, Floats]:
    """The values of det(A) and of H that the fixed elements decide.

    They are rational functions of the free elements, so one that is exactly the same at two arbitrary points is
    constant (Schwartz 1980). Floating point would blur that, and turn an impact of 0 into noise of either sign.
    """
    arbitrary = np.random.default_rng(0).integers(1, 2**30, (2, *fixed.shape))
    (det, inverse), (other_det, other_inverse) = (_invert(np.where(np.isnan(fixed), x, fixed)) for x in arbitrary)
    impacts = np.full(fixed.shape, np.nan)
    try:
        for i, j in np.ndindex(fixed.shape):
            if inverse[i][j] == other_inverse[i][j]:
                impacts[i, j] = float(inverse[i][j])
        return float(det) if det == other_det else math.nan, impacts
    except OverflowError:
        raise InputError("The fixed elements of `A` are too large or too small.", field="model.A") from None


def _invert(matrix: Floats) -> tuple[Fraction, list[list[Fraction]]]:
    """The determinant and the inverse, by Gauss-Jordan elimination in exact arithmetic."""
    size, det = len(matrix), Fraction(1)
    rows = [list(map(Fraction, row)) for row in np.hstack([matrix, np.eye(size)]).tolist()]
    for k in range(size):
        pivot = next((i for i in range(k, size) if rows[i][k]), None)
        if pivot is None:
            message = "The fixed elements make `A` singular, whatever the others are. Look for too many zeros."
            raise InputError(message, field="model.A")
        rows[k], rows[pivot] = rows[pivot], rows[k]
        det *= rows[k][k] if pivot == k else -rows[k][k]
        rows[k] = [x / rows[k][k] for x in rows[k]]
        for i in range(size):
            if i != k and rows[i][k]:
                rows[i] = [x - rows[i][k] * y for x, y in zip(rows[i], rows[k], strict=True)]
    return det, [row[size:] for row in rows]
