"""Faults that show only in the model as a whole."""

from collections.abc import Sequence

from bayesd.errors import InputError, listed
from bayesd.ir.schedule import schedule
from bayesd.ir.statements import upstream
from bayesd.language.model import Model


def review(model: Model, unused_data: Sequence[str]) -> None:
    schedule([*model.defines, *model.latents])
    unobserved = {latent.array.name for latent in model.latents if latent.array not in model.informed}
    for name in sorted(unobserved.difference(model.observed)):
        for other in unused_data:
            if _nearly_equal(name, other):
                raise InputError(
                    f"`{name}` is not in the data, so it would be predicted and `{other}` ignored."
                    f" Did you mean `{other}`?",
                    model.variables[name].place,
                )
    if model.prior_only:
        _check_prior_is_proper(model)
    elif not (model.observations or model.likelihood_terms or model.prior_terms):
        names = listed(model.parameters)
        raise InputError(
            f"Nothing is observed: no variable on the left of a `~` ({names or 'there is none'}) is in the data."
            " Check the names, or set `prior_only` to describe the prior.",
            field="data",
        )


def _nearly_equal(a: str, b: str) -> bool:
    """Equal but for case or, from four letters up, for one insertion, deletion, change or swap."""
    a, b = a.casefold(), b.casefold()
    if a == b or max(len(a), len(b)) < 4:
        return a == b
    start = next((k for k, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[start:], b[start:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def _check_prior_is_proper(model: Model) -> None:
    shaped = upstream([array for term in model.prior_terms for array in term.reads], model.defines)
    for latent in model.latents:
        if latent.has_infinite_mass and latent.array not in shaped:
            raise InputError(
                f"`{latent.array.name}` has an improper prior, which has no draws without observations.", latent.place
            )
