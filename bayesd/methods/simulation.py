"""Variables that no observation depends on are simulated forward, and need no engine."""

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiler.forward import Forward
from bayesd.methods.job import Job, Outcome, unmeasured


def simulate_rest(job: Job, values: Floats) -> None:
    """Fill in the rows of `values` that were not sampled."""
    model, rows = job.model, values.reshape(len(values), values.shape[1] * values.shape[2])
    if simulated := [latent for latent in model.latents if latent not in model.sampled]:
        sampled = job.layout.unpack(rows, {latent.array for latent in model.sampled})
        outputs = list(dict.fromkeys(latent.array for latent in simulated))
        forward = Forward([*model.defines, *simulated], outputs, list(sampled))
        job.layout.pack(forward(sampled, rows.shape[1], job.rng(1)), rows.shape[1], rows)


class Simulation:
    """For a model in which nothing needs sampling."""

    name = "exact"

    def __init__(self, job: Job) -> None:
        self.job, self.notes = job, ["The draws are independent, simulated straight from the model."]

    def check(self) -> None:
        """Arguments that the data decide were checked when the model was built."""

    def run(self) -> Outcome:
        job = self.job
        return Outcome(np.zeros((job.layout.size, job.settings.chains, job.draws)), unmeasured([]), 0.0)
