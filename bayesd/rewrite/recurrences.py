"""Other spellings of a series, written as the plain recurrences that `series` looks for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from bayesd.ir import traverse
from bayesd.ir.expr import Array, Expr, extent, index
from bayesd.ir.functions import where
from bayesd.ir.statements import Define, Statement, Write, by_array, upstream
from bayesd.language.model import Model
from bayesd.rewrite.states import is_gaussian

SHORTEST = 12  # Random elements. The sampler's metric copes with fewer.

Kind = TypeVar("Kind", bound=Statement)


def unroll_sums(model: Model) -> Model:
    """Each long `cumsum` of Gaussian parameters becomes an array with a recurrence."""
    gaussian = {latent.array for latent in model.sampled if is_gaussian(latent)}
    if all(array.size < SHORTEST for array in gaussian):
        return model
    writes = [*model.defines, *model.latents]
    totals: dict[Expr, tuple[Array, tuple[Expr, ...]]] = {}
    added: list[Define] = []

    def is_sum(expr: Expr) -> bool:
        return expr.op == "element" and expr.args[0].payload.name == "cumsum" and not expr.known

    def as_load(expr: Expr) -> Expr:
        if not is_sum(expr):
            return expr
        call, (length,) = expr.args[0], expr.args[0].payload.shape
        if call not in totals:
            outer, k = traverse.free_variables(call), index(length)
            array, (term, variable) = Array("cumsum", (*map(extent, outer), length)), call.args[0].args
            value = where(k > 0, array[(*outer, k - 1)], 0) + traverse.substitute(term, {variable: k})
            added.append(Define(array[(*outer, k)], value, loops=(*outer, k)))
            totals[call] = array, outer
        array, outer = totals[call]
        return array[(*outer, expr.args[1])]

    def suits(statement: Statement) -> bool:
        calls = [expr.args[0] for expr in traverse.postorder(statement.inputs) if is_sum(expr)]
        if not any(call.payload.shape[0] >= SHORTEST for call in calls):
            return False
        sources = upstream([array for call in calls for array in call.reads], writes)
        return not (sources.isdisjoint(gaussian) or (isinstance(statement, Write) and statement.array in sources))

    def unrolled(statements: Sequence[Kind]) -> list[Kind]:
        return [s.map(lambda root: traverse.transform(root, as_load)) if suits(s) else s for s in statements]

    defines, latents = unrolled(model.defines), unrolled(model.latents)
    observations, terms = unrolled(model.observations), unrolled(model.likelihood_terms)
    if not added:
        return model
    return replace(model, defines=defines + added, latents=latents, observations=observations, likelihood_terms=terms)


def separate_starts(model: Model) -> tuple[Model, dict[Array, Array]]:
    """Where a Gaussian recurrence starts from another prior, such as `flat`, the start moves to an array of its own.

    The result maps each new array to the one that copies it.
    """
    latents, defines, copied = list(model.latents), list(model.defines), {}
    for array, own in by_array(model.sampled).items():
        starts = [latent for latent in own if not is_gaussian(latent)]
        if array.size < SHORTEST or len(starts) in (0, len(own)) or array.name in model.observed:
            continue
        if array in upstream([read for latent in own for read in latent.reads], model.defines):
            copied[separate := Array(array.name, array.shape)] = array
            for latent in starts:
                latents[latents.index(latent)] = replace(latent, target=(target := separate[latent.target.args]))
                defines.append(Define(latent.target, target, True, loops=latent.written_loops, when=latent.when))
    return replace(model, latents=latents, defines=defines) if copied else model, copied


def undo_copy(define: Define, copied: dict[Array, Array]) -> Define:
    """For the way back from the user's variables."""
    if define.value.op == "load" and copied.get(define.value.payload) is define.array:
        return replace(define, target=define.value, value=define.target)
    return define
