"""`gr(g, cov = A)`: a known covariance between groups, such as a phylogeny's or a pedigree's."""

from collections.abc import Mapping, Sequence

import numpy as np

from bayesd.arrays import Floats
from bayesd.errors import InputError, LimitError, suggestion
from bayesd.language.data import read_variable
from bayesd.language.variables import Texts

MOST_RELATED = 1000
ROUNDING = 1e-6  # Of the largest variance.
PARTING = 1e-3  # Likewise. It sets equal eigenvalues apart.


def read_covariance(name: str, given: Mapping[str, object], groups: Sequence[str]) -> Floats:
    field, count = f"data.{name}", len(groups)
    if name not in given:
        raise InputError(f"`cov` names `{name}`, which is not in the data.{suggestion(name, given)}", field=field)
    if count > MOST_RELATED:
        raise LimitError(f"`{name}` relates {count:,} groups, past the limit of {MOST_RELATED:,}.", field=field)
    variable = read_variable(name, given[name], Texts())
    matrix = variable.array.values
    if matrix is None or variable.text or matrix.shape != (count, count) or not np.isfinite(matrix).all():
        raise InputError(f"`{name}` must be {count} rows of {count} numbers, one for each level.", field=field)
    allowed = ROUNDING * matrix.diagonal().max()
    if np.abs(matrix - matrix.T).max() > abs(allowed):
        raise InputError(f"`{name}` must be symmetric.", field=field)
    if not allowed > 0 or np.linalg.eigvalsh(matrix)[0] < -allowed:
        raise InputError(f"`{name}` is not a covariance matrix: it must be positive semi-definite.", field=field)
    return (matrix + matrix.T) / 2


def principal_root(covariance: Floats) -> Floats:
    """R with R R' equal to the covariance, and columns so nearly orthogonal that their weights sample independently.

    A stored fit holds those weights, so R must not depend on how LAPACK settles signs and ties. Hence the symmetric
    root, which is unique, is turned to the axes of a nearby matrix that has no ties.
    """
    variances, axes = np.linalg.eigh(covariance)
    symmetric = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    uneven = np.sqrt(np.arange(1, len(covariance) + 1) / len(covariance))
    turn = np.linalg.eigh(covariance / covariance.diagonal().max() + np.diag(PARTING * uneven))[1]
    return np.asarray(symmetric @ (turn * np.where(np.cos(np.arange(len(turn))) @ turn < 0, -1, 1)))
