"""What the methods for continuous parameters share: a compiled density, and the reason when it cannot start."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.compiler.forward import Forward
from bayesd.errors import InputError, LimitError
from bayesd.methods.job import Job


class Continuous:
    name: str
    most_dimensions: int

    def __init__(self, job: Job) -> None:
        self.job, self.target = job, CompiledModel(job.model, job.settings.init, idle_cores=job.idle_cores)
        self.notes: list[str] = []
        if not self.target.dimension:
            raise InputError("The supports fix every parameter, so there is nothing to fit.", field="model.code")
        if self.target.dimension > self.most_dimensions:
            raise LimitError(
                f"The model has {self.target.dimension:,} free parameters, past the limit of {self.most_dimensions:,}"
                f" for `{self.name}`. Use `nuts`.",
                field="settings.method",
            )

    def check(self) -> None:
        rng = self.job.rng(2)
        tried = np.vstack([self.target.starts(rng, 8, spread) for spread in (1.0, 0.1, 0.01, 3.0, 0.0)])
        if not np.isfinite(self.target.evaluate(tried)[0]).any() and (error := self.target.explain_failure(rng)):
            raise error

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """When an engine finds nowhere to start, name the statement at fault."""
        try:
            yield
        except InputError as error:
            raise (self.target.explain_failure(self.job.rng(2)) or error) from None


def prior_points(target: CompiledModel, rng: np.random.Generator, count: int) -> Floats:
    """Draws (count, dimension) from the priors, as coordinates. Those with an improper prior get starting values.

    A coordinate is not finite where a draw underflowed, or fell outside a bound that the observations set.
    """
    model = target.model
    improper = {latent.array for latent in model.sampled if not latent.source.proper}
    drawn = [latent for latent in model.sampled if latent.array not in improper]
    arrays = list(dict.fromkeys(latent.array for latent in drawn))
    with np.errstate(all="ignore"):
        variables = target.variables(target.starts(rng, count).T) if improper else {}
        variables |= Forward([*model.defines, *drawn], arrays, list(improper))(variables, count, rng)
        return np.ascontiguousarray(target.position_of(variables, count, rng).T)
