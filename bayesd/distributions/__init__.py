"""The distributions of the model language. Each is one declaration: arguments, support, density, tails and draw."""

from bayesd.distributions import (  # noqa: F401  Importing a module registers its declarations.
    bounded,
    circular,
    counts,
    finite,
    matrices,
    mirrored,
    mixtures,
    noncentral,
    ordered,
    positive,
    real,
    restricted,
    vectors,
)
from bayesd.distributions.base import Distribution
from bayesd.distributions.family import DECLARATIONS, Family, build
from bayesd.distributions.requirements import Requirement
from bayesd.distributions.support import Support

NAMES = frozenset(DECLARATIONS)

__all__ = ["DECLARATIONS", "NAMES", "Distribution", "Family", "Requirement", "Support", "build"]
