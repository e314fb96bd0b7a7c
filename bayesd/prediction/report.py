"""Outputs -> an answer: rows in the order of their variables' elements, draws if they are wanted, and notes."""

import time
from collections.abc import Iterable, Sequence

import numpy as np

from bayesd.analysis import summary
from bayesd.analysis.figures import ROWS_IN_FULL, figures
from bayesd.arrays import Floats
from bayesd.errors import InputError, LimitError
from bayesd.posterior import Posterior
from bayesd.prediction.outputs import Evaluation, Output
from bayesd.prediction.world import World
from bayesd.progress import Monitor, Progress
from bayesd.schemas.questions import Answer, Question
from bayesd.schemas.results import SummaryRow

MOST_DRAWS_SENT = 5_000_000
REPORT_SECONDS = 0.02
STREAM = 101  # Apart from the streams of the fit itself.


class _Ticker:
    """Passes progress on to the monitor, which may be costly to call, at a steady pace."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._due, self.fraction = monitor, 0.0, 0.0

    def __call__(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + REPORT_SECONDS
            self._monitor(Progress("summarising", self.fraction))


def noise(posterior: Posterior, question: Question) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([posterior.recipe.get("seed") or 0, STREAM, question.seed]))


def check_size(question: Question, elements: int, chains: int, length: int) -> None:
    kept = len(range(0, length, question.thin))
    if question.thin > 1 and kept < summary.FEWEST_DRAWS:
        raise InputError(f"`thin` leaves too few of the {length:,} draws in each chain.", field="thin")
    if question.draws and elements * chains * kept > MOST_DRAWS_SENT:
        raise LimitError(
            f"{elements:,} elements of {chains * kept:,} draws are past the limit of {MOST_DRAWS_SENT:,} values."
            " Ask for fewer elements, or set `thin`.",
            field="draws",
        )


def report(world: World, outputs: Sequence[Output], question: Question, notes: list[str], monitor: Monitor) -> Answer:
    posterior, evaluation, tick = world.posterior, Evaluation(world, outputs), _Ticker(monitor)
    _, chains, length = posterior.values.shape
    check_size(question, evaluation.size, chains, length)
    chosen, rng = np.arange(chains * length).reshape(chains, length)[:, :: question.thin], noise(posterior, question)
    owner = np.repeat(np.arange(len(outputs)), [rows.offsets.size for rows in evaluation.rows])
    large = [np.count_nonzero(output.wanted) > ROWS_IN_FULL for output in outputs]
    table, kept, done = np.empty((evaluation.size, len(summary.COLUMNS))), list[Floats](), 0
    for block in evaluation.blocks(chosen.ravel() if question.thin > 1 else None, chosen.size, rng, tick):
        values, k = block.reshape(len(block), *chosen.shape), owner[done]
        table[done : done + len(block)] = figures(
            values, outputs[k].circular, question.prob, question.interval, large[k]
        )
        kept += list(values) if question.draws else []
        done += len(block)
        tick.fraction = done / evaluation.size
        tick()

    names = [
        name
        for o, rows in zip(outputs, evaluation.rows, strict=True)
        for name in o.variable.element_names(rows.offsets)
    ]
    rank = {variable: k for k, variable in enumerate(dict.fromkeys(output.variable for output in outputs))}
    offsets = np.concatenate([np.zeros(0, np.int64), *(rows.offsets for rows in evaluation.rows)])
    order = np.lexsort((offsets, np.array([rank[output.variable] for output in outputs])[owner]))
    rows = []
    for part in np.array_split(order, len(order) // ROWS_IN_FULL + 1):
        tick()
        rows += summary.table_rows([names[k] for k in part], table[part])
    return answer(posterior, rows, [kept[k] for k in order] if question.draws else None, notes)


def answer(posterior: Posterior, rows: list[SummaryRow], draws: Iterable[Floats] | None, notes: list[str]) -> Answer:
    """`draws` holds (chains, draws) for each row."""
    if undefined := [row.name for row in rows if row.mean is None]:
        others = f" and {len(undefined) - 1:,} more" if undefined[1:] else ""
        notes = [*notes, f"No mean is given for `{undefined[0]}`{others}: some draws are infinite or undefined."]
    if not posterior.recipe.get("reliable", True):
        notes = [*notes, "The fit is not reliable, so neither is this answer. See its diagnostics."]
    sent = None if draws is None else {row.name: _as_json(own) for row, own in zip(rows, draws, strict=True)}
    return Answer(summary=rows, draws=sent, notes=notes)


def _as_json(chains: Floats) -> list[list[float | None]]:
    values = chains.astype(object)
    values[~np.isfinite(chains)] = None
    return [list(chain) for chain in values]
