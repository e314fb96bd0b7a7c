"""Draws of summed-out parameters, a few at a time, so that their tables of weights never exist for all draws."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayesd.arrays import LANES, Floats
from bayesd.compiler.forward import Forward
from bayesd.discrete.elimination import Elimination
from bayesd.ir.expr import Array
from bayesd.ir.statements import needed
from bayesd.language.model import Model
from bayesd.rewrite.rules import simplify

TERMS_AT_ONCE = 1 << 18
WORTH_COMPILING = 2_000_000  # Terms, over all draws.


def recover(
    model: Model,
    eliminations: Sequence[Elimination],
    variables: Mapping[Array, Floats],
    draws: int,
    rng: np.random.Generator,
) -> Iterator[tuple[slice, dict[Array, Floats]]]:
    new = [define for e in eliminations for define in (*e.forward_pass(), *e.link_table())]
    outputs, work = list(dict.fromkeys(define.array for define in new)), sum(e.potentials.work for e in eliminations)
    defines = needed(outputs, [define for define in model.defines if define.array not in outputs] + new)
    inputs = [array for array in variables if any(array in define.reads for define in defines)]
    tables = Forward([define.map(simplify) for define in defines], outputs, inputs, work * draws > WORTH_COMPILING)
    step = max(TERMS_AT_ONCE // work // LANES, 1) * LANES
    for start in range(0, draws, step):
        part = slice(start, min(start + step, draws))
        found = tables({array: variables[array][..., part] for array in inputs}, part.stop - start)
        yield part, {array: values for e in eliminations for array, values in e.draw(found, rng).items()}
