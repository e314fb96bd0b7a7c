"""Bayesian R²: in each draw, the variance of the fitted means over that plus the variance of the residuals.

Gelman, Goodrich, Gabry and Vehtari (2019), in the form that brms uses.
"""

import numpy as np

from bayesd.analysis.summary import measure, summary_rows
from bayesd.answers.pointwise import Pointwise, in_loops_of
from bayesd.arrays import Floats
from bayesd.errors import InputError
from bayesd.formula.source import formula_of
from bayesd.formula.spec import RSquared, RSquaredRequest
from bayesd.ir.expr import Expr
from bayesd.posterior import Posterior
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, unwatched


def r_squared(posterior: Posterior, request: RSquaredRequest, monitor: Monitor = unwatched) -> RSquared:
    source = formula_of(posterior)
    assert isinstance(posterior, ProgramPosterior)
    (observation,) = posterior.model.observations
    family, mean, (_, chains, draws) = (
        source.described.family_name,
        observation.source.expectation(),
        posterior.values.shape,
    )
    if source.chances or family == "von_mises":
        raise InputError(f"R² compares variances of numbers, and the response of `{family}` has none.")
    if mean is None:
        raise InputError(f"R² needs expected values, and those of a truncated `{family}` have no formula.")

    def variance(value: Expr) -> Floats:
        """Over the rows, a block at a time. Values are taken from the first row's, so that no digits cancel."""
        pointwise = Pointwise(posterior.model, [in_loops_of(observation, value)])
        origin, (total, squares) = None, np.zeros((2, chains * draws))
        for block in pointwise.blocks(posterior.random_variables(pointwise.inputs), chains * draws, monitor):
            origin = block[0].copy() if origin is None else origin
            block -= origin
            total += block.sum(axis=0)
            squares += np.square(block).sum(axis=0)
        return np.asarray(squares / pointwise.count - np.square(total / pointwise.count))

    with np.errstate(all="ignore"):
        explained, left = variance(mean), variance(observation.value.at() - mean)
        values = (explained / (explained + left)).reshape(1, chains, draws)
    doubts = {"cens": "Censored values are taken as if they were exact.", "weights": "Every row counts the same."}
    notes = [note for addition, note in doubts.items() if addition in source.described.additions]
    if not posterior.recipe.get("reliable", True):
        notes.append("The fit is not reliable, so neither is its R².")
    return RSquared(
        summary=summary_rows(["R2"], measure(values, np.zeros(1, np.bool_), request.prob, "eti")), notes=notes
    )
