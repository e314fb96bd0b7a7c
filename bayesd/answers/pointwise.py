"""The densities of a model as written, one value for each observation or event, over many draws."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiler.forward import VALUES_AT_ONCE, Forward
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Array, Expr
from bayesd.ir.functions import add_all
from bayesd.ir.statements import Score, Statement, needed
from bayesd.language.model import Latent, Model, Observation, observation_scores
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.rewrite.inlining import Inliner
from bayesd.rewrite.rules import simplify

BLOCK_VALUES = 1 << 18  # Rows times draws in one step, which stays in cache.
HELD_VALUES = 1 << 24


def in_loops_of(statement: Statement, value: Expr) -> Score:
    return Score(value, loops=statement.loops, when=statement.when, place=statement.place)


def density(statement: Observation | Latent) -> Score:
    """Not finite outside the support."""
    if isinstance(statement, Latent):
        statement = Observation("", statement.value, statement.source, loops=statement.loops, when=statement.when)
    return in_loops_of(statement, add_all([score.value for score in observation_scores(statement)]))


def likelihood(model: Model) -> list[Score]:
    return [*map(density, model.observations), *model.likelihood_terms]


class Pointwise:
    """Each iteration of each score is a row. Memory stays bounded however many rows there are."""

    def __init__(self, model: Model, scores: Sequence[Score]) -> None:
        random = list(dict.fromkeys(latent.array for latent in model.latents))
        inline = Inliner(model.defines, random)
        self._scores = [score.map(lambda expr: simplify(inline(expr))) for score in scores]
        self._rows = [Frame().instances(score.loops, score.when) for score in self._scores]
        self.counts = [rows.shape[0] for rows in self._rows]
        self.count = sum(self.counts)
        reads = {array for score in self._scores for array in score.reads}
        defines = needed(reads, inline.defines)
        derived = list(dict.fromkeys(define.array for define in defines if define.array in reads))
        self._forward = Forward(defines, derived, random)
        self._derived_size = max(sum(array.size for array in derived), 1)
        self.inputs = {*self._forward.inputs, *reads.intersection(random)}

    def blocks(
        self, variables: Mapping[Array, Floats], draws: int, monitor: Monitor = unwatched, most: int | None = None
    ) -> Iterator[Floats]:
        """Consecutive rows (rows, draws), of the `most` first iterations of each score if that is given."""
        whole = self._derived_size * draws <= HELD_VALUES
        # Derived arrays too large to hold are computed again for each block, so those blocks are as long as can be.
        width = draws if whole else max(min(VALUES_AT_ONCE // self._derived_size, draws), 4)
        height, done = max((BLOCK_VALUES if whole else HELD_VALUES) // draws, 1), 0
        held = self._frame(variables, 0, draws) if whole else None
        for score, rows in zip(self._scores, self._rows, strict=True):
            columns = {variable: rows.column(variable) for variable in score.loops}
            count = min(rows.shape[0], most or rows.shape[0])
            for first in range(0, count, height):
                block = np.empty((min(height, count - first), draws))
                at = {variable: column[first : first + len(block)] for variable, column in columns.items()}
                for start in range(0, draws, width):
                    monitor(Progress("summarising", done / self.count))
                    frame = held or self._frame(variables, start, min(width, draws - start))
                    block[:, start : start + width] = frame.bind(at, len(block))(score.value)
                done += len(block)
                yield block

    def total(self, variables: Mapping[Array, Floats], draws: int, monitor: Monitor = unwatched) -> Floats:
        total = np.zeros(draws)
        with np.errstate(invalid="ignore"):
            for block in self.blocks(variables, draws, monitor):
                total += block.sum(axis=0)
        return total

    def _frame(self, variables: Mapping[Array, Floats], start: int, count: int) -> Frame:
        given = {array: variables[array][..., start : start + count] for array in self.inputs}
        return Frame(given | self._forward(given, count), count)
