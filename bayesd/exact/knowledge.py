"""All that is known exactly about a fit's variables, whether from its solution or from their priors."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesd.analysis.summary import COLUMNS, MCSE, Interval, table_rows
from bayesd.arrays import Integers
from bayesd.elements import Elements
from bayesd.exact.marginals import Marginals
from bayesd.exact.priors import KnownPrior
from bayesd.exact.solution import Solution
from bayesd.ir.expr import Array
from bayesd.language.model import Model
from bayesd.schemas.results import SummaryRow


def marginal_rows(names: Sequence[str], marginals: Marginals, prob: float, interval: Interval) -> list[SummaryRow]:
    table = np.full((len(names), len(COLUMNS)), np.nan)
    with np.errstate(all="ignore"):
        tails = (marginals.quantile((1 + side * prob) / 2) for side in (-1, 1))
        ends = marginals.shortest(prob) if interval == "hdi" else tails
        table[:, :MCSE], table[:, MCSE] = np.array([*marginals.moments(), marginals.quantile(0.5), *ends]).T, 0
    return table_rows(names, table)


class Knowledge:
    def __init__(self, model: Model, solution: Solution | None) -> None:
        self._model, self.solution = model, solution

    def _priors(self, array: Array, offsets: Integers) -> Iterator[tuple[KnownPrior, Integers]]:
        """Each statement with known arguments that writes some of these elements, and which of them."""
        for latent in self._model.latents:
            if latent.array is array and not latent.reads and latent not in self._model.sampled:
                prior = KnownPrior(latent)
                if (own := np.flatnonzero(prior.row_of[offsets] >= 0)).size:
                    yield prior, own

    def _marginals(self, chosen: Elements) -> Iterator[tuple[Marginals, Integers]]:
        array, offsets = chosen.variable.array, chosen.offsets
        if self.solution is not None and offsets.size and (found := self.solution.marginals(array, offsets)):
            yield found, np.arange(offsets.size)
        for prior, own in self._priors(array, offsets):
            if found := prior.marginals(offsets[own]):
                yield found, own

    def summary(self, chosen: Elements, prob: float, interval: Interval) -> dict[int, SummaryRow]:
        """The rows that need no draws, by their places among the chosen elements."""
        rows: dict[int, SummaryRow] = {}
        with np.errstate(all="ignore"):
            for marginals, own in self._marginals(chosen):
                names = chosen.variable.element_names(chosen.offsets[own])
                rows |= dict(zip(own.tolist(), marginal_rows(names, marginals, prob, interval), strict=True))
        return rows

    def probability(self, element: Elements, lower: float, upper: float) -> float | None:
        with np.errstate(all="ignore"):
            for prior, _ in self._priors(element.variable.array, element.offsets):
                if (found := prior.probability(element.offsets, lower, upper)) is not None:
                    return float(found[0])
            for marginals, _ in self._marginals(element):
                return float(marginals.probability(lower, upper)[0])
        return None
