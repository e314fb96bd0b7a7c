"""What every method is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from bayesd import limits
from bayesd.analysis.summary import Statistics
from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.elements import Layout
from bayesd.errors import LimitError
from bayesd.language.model import Model
from bayesd.progress import Monitor
from bayesd.schemas.results import Diagnostics
from bayesd.settings import Settings

FIRST_DRAWS = 1000


@dataclass(frozen=True)
class Job:
    model: Model
    layout: Layout
    settings: Settings  # With a seed.
    monitor: Monitor
    deadline: float  # On the monotonic clock.
    replay: dict[str, Any] | None  # The recipe of an earlier outcome, whose draws are to be repeated.
    idle_cores: Callable[[], int]
    draw_limit: int = limits.DRAWS  # Lower when the model stands in for a larger one.

    @property
    def draws(self) -> int:
        """For each chain, to begin with."""
        return self.settings.draws or FIRST_DRAWS

    @property
    def max_draws(self) -> int:
        return min(most_draws(self.model, self.settings), self.draw_limit)

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed or 0, stream])


def most_draws(model: Model, settings: Settings) -> int:
    """That fit in memory, for each chain. It is an error to ask for more."""
    elements = max(sum({latent.array: latent.array.size for latent in model.latents}.values()), 1)
    most, wanted = min(limits.DRAW_VALUES // (elements * settings.chains), limits.DRAWS), settings.draws or FIRST_DRAWS
    if wanted > most:
        raise LimitError(
            f"{settings.chains} chains of {wanted:,} draws of {elements:,} elements are past the limit of"
            f" {limits.DRAW_VALUES:,} values. Set `draws` to at most {most:,}.",
            field="settings.draws",
        )
    return most


@dataclass(frozen=True)
class Outcome:
    values: Floats  # (rows of the layout, chains, draws). The rows of predictions are left for the caller to fill.
    diagnostics: Diagnostics
    seconds: float  # In the engine: starting, warm-up, reruns and sampling.
    statistics: Statistics | None = None  # Of the judged rows, if they were measured on the way.
    notes: list[str] = field(default_factory=list)
    recipe: dict[str, Any] = field(default_factory=dict)  # JSON: all that the seed does not determine.
    compiled: CompiledModel | None = None  # For later checks of the same density.
    sampler: Mapping[str, Floats] = field(default_factory=dict)  # Statistics of each transition.


class Method(Protocol):
    """Making one does the compiling, and raises whatever faults that shows."""

    name: str
    notes: list[str]  # Why it was chosen, and what it does to the model.

    def check(self) -> None:
        """Raise any fault that would keep it from starting."""

    def run(self) -> Outcome: ...


def unmeasured(problems: list[str]) -> Diagnostics:
    """For draws that are not Markov chains."""
    return Diagnostics(
        reliable=not problems, problems=problems, max_rhat=None, min_ess_bulk=None, min_ess_tail=None, divergences=0
    )
