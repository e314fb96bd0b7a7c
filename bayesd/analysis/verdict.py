"""Whether a fit can be trusted, and if not, what is wrong and what to try.

R-hat and ESS are estimates, so among many well-mixed parameters a few miss any fixed limit by chance. One parameter
in twenty may therefore miss the limits, but by no more than chance explains. Fewer than twenty must all meet them.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import chdtri, ndtri

from bayesd.analysis.summary import Statistics, defined
from bayesd.arrays import Flags, Floats
from bayesd.schemas.results import Diagnostics

RHAT_LIMIT = 1.01
ESS_LIMIT = 400
MARGIN = 1.25  # About one and a half standard errors of an ESS near its limit.
CHANCE = 0.05
LOG_ESS_SPREAD = 0.25  # The sd of a normal whose lower tail covers that of log ESS, simulated near the limit.
NEAR_LIMIT = 3  # Chance does not divide an ESS by more than this.
FAR_APART = 1.1  # An R-hat that a longer run alone seldom cures.
FEWEST_DRAWS_PER_CHAIN = 100
NAMES_SHOWN = 3


def diagnose(
    name_of: Callable[[int], str],
    statistics: Statistics,
    divergences: int,
    problems: Sequence[str] = (),
    margin: bool = False,
) -> Diagnostics:
    """Judge every element of `statistics`, which leave out those fixed by their support, such as a unit diagonal.

    `problems` are the engine's own, and also make the fit unreliable. `margin` tightens the limits for a run that
    goes on until it passes, which would otherwise stop on the first lucky estimate.
    """
    found = [*problems, *_faults(name_of, statistics)]
    if divergences:
        found.append(
            f"{divergences:,} of {statistics.chains * statistics.draws:,} transitions diverged, so the sampler may "
            "have missed a sharply curved part of the posterior. Try a `target_accept` nearer 1, or priors that keep "
            "scale parameters away from zero."
        )
    fewest = max(FEWEST_DRAWS_PER_CHAIN, math.ceil(ESS_LIMIT / statistics.chains))
    if statistics.draws < fewest:
        found.append(
            f"Convergence cannot be judged from {statistics.draws} draws per chain. Ask for at least {fewest}, or "
            "leave `draws` out to sample until the fit is reliable."
        )
    else:
        strictness = MARGIN if margin else 1.0
        found += _disagreement(name_of, statistics, 1 + (RHAT_LIMIT - 1) / strictness)
        found += _shortage(name_of, statistics.ess_bulk, ESS_LIMIT * strictness, "bulk", "means and medians")
        found += _shortage(name_of, statistics.ess_tail, ESS_LIMIT * strictness, "tail", "interval ends")
    return Diagnostics(
        reliable=not found,
        problems=found,
        max_rhat=defined(np.fmax.reduce(statistics.rhat, initial=-np.inf)),
        min_ess_bulk=defined(np.fmin.reduce(statistics.ess_bulk, initial=np.inf)),
        min_ess_tail=defined(np.fmin.reduce(statistics.ess_tail, initial=np.inf)),
        divergences=divergences,
    )


def _faults(name_of: Callable[[int], str], statistics: Statistics) -> list[str]:
    faults = []
    if (broken := np.isnan(statistics.mean)).any():
        faults.append(
            f"Some draws of {_listed(name_of, broken)} are infinite or undefined. The posterior may be improper, or "
            "too wide for floating point. Try a proper, narrower prior."
        )
    if (stuck := statistics.sd == 0).any():
        faults.append(
            f"{_listed(name_of, stuck)} never moved. The sampler may be stuck on a bound or at a jump in the density, "
            "or the posterior is narrower than floating point can resolve. Check the priors, or try other starting "
            "values in `init`."
        )
    return faults


def _disagreement(name_of: Callable[[int], str], statistics: Statistics, limit: float) -> list[str]:
    rhat = statistics.rhat
    missed = rhat > limit
    if not missed.any():
        return []
    worst = rhat[missed].max()
    # Among well-mixed chains, R-hat² − 1 is nearly proportional to a chi-square on the number of half chains less one.
    freedom = 2 * statistics.chains - 1
    stretch = chdtri(freedom, CHANCE / rhat.size) / chdtri(freedom, CHANCE)
    if missed.sum() <= CHANCE * rhat.size and worst <= math.sqrt(1 + (limit**2 - 1) * stretch):
        return []
    figure = f"{worst:.3f}" if worst < 100 else "over 100"
    advice = (
        "The posterior may have several modes, or be improper because the data do not identify a parameter. Try more "
        "informative priors, or `ordered` for components that can swap labels."
        if worst > FAR_APART
        else "Try more draws or a longer warm-up."
    )
    return [
        f"The chains disagree about {_listed(name_of, missed, -rhat)}: R-hat is {figure} at worst, and should be at "
        f"most {limit:g}. {advice}"
    ]


def _shortage(name_of: Callable[[int], str], ess: Floats, limit: float, kind: str, affected: str) -> list[str]:
    missed = ess < limit
    if not missed.any():
        return []
    worst = ess[missed].min()
    # Only those near the limit can miss it by chance, so quick parameters are no excuse for one slow one.
    at_risk = np.count_nonzero(ess < NEAR_LIMIT * limit)
    floor = limit * math.exp(LOG_ESS_SPREAD * (ndtri(CHANCE / at_risk) - ndtri(CHANCE)))
    if missed.sum() <= CHANCE * at_risk and worst >= floor:
        return []
    return [
        f"There are too few effective draws of {_listed(name_of, missed, ess)} to trust the {affected}: {kind} ESS is "
        f"{math.floor(worst)} at worst, and should be at least {limit:g}. Try at least "
        f"{math.ceil(limit / worst)} times as many draws, with `max_seconds` to match, or more informative priors."
    ]


def _listed(name_of: Callable[[int], str], chosen: Flags, rank: Floats | None = None) -> str:
    """The first few chosen names, lowest `rank` first, and a count of the rest."""
    elements = np.flatnonzero(chosen)
    if rank is not None:
        elements = elements[np.argsort(rank[elements], kind="stable")]
    names = [f"`{name_of(element)}`" for element in elements[:NAMES_SHOWN].tolist()]
    if len(elements) > NAMES_SHOWN:
        names.append(f"{len(elements) - NAMES_SHOWN:,} more")
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
