"""The log densities of a fitted program in each draw, for tools that compare and check models."""

import numpy as np

from bayesd.answers.loo import observation_densities
from bayesd.answers.pointwise import Pointwise, density, likelihood
from bayesd.arrays import Floats
from bayesd.errors import LimitError
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor


class Densities:
    """`pointwise` has the observations of each variable as leave-one-out takes them: their numbers, and their rows."""

    def __init__(self, posterior: ProgramPosterior, most_values: int, monitor: Monitor) -> None:
        self._posterior, self._monitor, self._draws = posterior, monitor, posterior.values[0].size
        model, (densities, _) = posterior.model, observation_densities(posterior)
        if densities.count * self._draws > most_values:
            raise LimitError(
                f"{densities.count:,} observations of {self._draws:,} draws are past the limit of {most_values:,}"
                " values. `GET loo` has no such limit."
            )
        rows = np.concatenate(
            list(densities.blocks(posterior.random_variables(densities.inputs), self._draws, monitor))
        )
        names = [observation.name for observation in model.observations]
        owners = np.repeat(names + ["log_likelihood"] * len(model.likelihood_terms), densities.counts)
        parts = {str(name): rows[owners == name] for name in dict.fromkeys(owners)}
        self.pointwise = {name: (range(1, len(own) + 1), own) for name, own in parts.items()}

    def joint(self) -> Floats:
        """Prior times likelihood, on the scale that the user wrote."""
        model = self._posterior.model
        terms = Pointwise(model, [*map(density, model.sampled), *model.prior_terms, *likelihood(model)])
        return terms.total(self._posterior.random_variables(terms.inputs), self._draws, self._monitor)
