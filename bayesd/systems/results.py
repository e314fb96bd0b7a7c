"""A set of quantities: their draws and summaries, a block at a time so that memory stays bounded."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bayesd.analysis import summary
from bayesd.analysis.figures import ROWS_IN_FULL, figures
from bayesd.analysis.summary import Interval
from bayesd.arrays import Floats, Integers
from bayesd.elements import Elements, Names
from bayesd.errors import LimitError
from bayesd.exact.knowledge import marginal_rows
from bayesd.limits import SUMMARY_ROWS
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.schemas.results import SummaryRow
from bayesd.systems.system import Quantity

BLOCK_VALUES = 1 << 23


class Results(Names):
    def __init__(self, quantities: Iterable[Quantity], chains: int, draws: int) -> None:
        self.quantities = {quantity.variable.name: quantity for quantity in quantities}
        self.chains, self.draws = chains, draws
        super().__init__({name: quantity.variable for name, quantity in self.quantities.items()})

    def _blocks(self, part: Elements) -> Iterator[Integers]:
        step = max(BLOCK_VALUES // (self.chains * self.draws), 1)
        return (part.offsets[start : start + step] for start in range(0, part.offsets.size, step))

    def _block(self, part: Elements, offsets: Integers) -> Floats:
        values = np.asarray(self.quantities[part.variable.name].values(offsets), np.float64)
        return np.broadcast_to(values, (offsets.size, self.chains, self.draws))

    def values(self, chosen: Sequence[Elements], thin: int = 1) -> Floats:
        count, done = sum(part.offsets.size for part in chosen), 0
        values = np.empty((count, self.chains, len(range(0, self.draws, thin))))
        for part in chosen:
            for offsets in self._blocks(part):
                values[done : done + offsets.size] = self._block(part, offsets)[..., ::thin]
                done += offsets.size
        return values

    def rows(
        self, chosen: Sequence[Elements], prob: float, interval: Interval, thin: int = 1, monitor: Monitor = unwatched
    ) -> list[SummaryRow]:
        rows, count = list[SummaryRow](), sum(part.offsets.size for part in chosen)
        if count > SUMMARY_ROWS:
            raise LimitError(f"That is past the limit of {SUMMARY_ROWS:,} rows. Ask for fewer at a time.", field="vars")
        for part in chosen:
            quantity = self.quantities[part.variable.name]
            for offsets in self._blocks(part):
                monitor(Progress("summarising", len(rows) / count))
                names = part.variable.element_names(offsets)
                if quantity.marginals:
                    rows += marginal_rows(names, quantity.marginals(offsets), prob, interval)
                    continue
                values = self._block(part, offsets)[..., ::thin]
                table = figures(values, False, prob, interval, quick=part.offsets.size > ROWS_IN_FULL)
                if self.chains * self.draws == 1:  # A point estimate, and not one draw of many.
                    table[:, [summary.SD, summary.MCSE]] = 0
                if quantity.moments:
                    for column, known in zip(
                        (summary.MEAN, summary.SD, summary.MCSE), quantity.moments(offsets), strict=True
                    ):
                        table[:, column] = known
                rows += summary.table_rows(names, table)
        return rows
