"""Which method fits a model."""

from bayesd.methods.job import Job, Method
from bayesd.methods.nuts import Nuts
from bayesd.methods.simulation import Simulation


def choose(job: Job) -> Method:
    return Nuts(job) if job.model.sampled else Simulation(job)
