"""The constraints that parameters share, which keep variances positive and Q positive definite, and points within."""

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.errors import InputError
from bayesd.systems.dcc.likelihood import parts
from bayesd.systems.dcc.parameters import COUPLED, RANGES, Parameters

EDGE = 1e-9  # How near an estimate may come to a bound that it must not touch.
SHRINKING = np.array([1.0, 0.99, 0.97, 0.9, 0.7, 0.4, 0.1, 0.01, 1e-4, 1e-7])
# Rough guesses at the weights of news, of the past and of falls. The likelihood often has a peak near more than one.
GUESSES = ((0.05, 0.9, 0.03), (0.015, 0.975, 0.005), (0.15, 0.4, 0.05))


def weights(dynamics: Floats) -> Floats:
    """What multiplies each element of z z', Q and n n'. It broadcasts to (3, series, series, ...)."""
    return dynamics[:, :, None] * (dynamics[:, None] if dynamics.shape[1] > 1 else 1)


def intercept(dynamics: Floats, moments: Floats) -> Floats:
    a, b, g = weights(dynamics)
    return np.asarray((1 - a - b) * moments[0] - g * moments[1])


def margin_slack(margin: Floats) -> Floats:
    """What must not be negative, for columns (MARGIN_NAMES, points) of one series."""
    alpha, gamma, beta = margin[3:6]
    return np.array([alpha + gamma, 1 - EDGE - alpha - gamma / 2 - beta])


def dynamics_slack(dynamics: Floats, moments: Floats) -> Floats:
    """The eigenvalues of the intercept relative to Qbar. In the scalar form the least is 1 - a - b - delta g."""
    moments = moments.reshape(*moments.shape[:3], -1)  # One pair for all the points, or one for each.
    whiten = np.linalg.inv(np.linalg.cholesky(np.moveaxis(moments[0], -1, 0)))
    matrices = np.moveaxis(intercept(dynamics, moments), -1, 0)
    return np.linalg.eigvalsh(whiten @ matrices @ whiten.swapaxes(1, 2)).T[: dynamics.shape[1]] - EDGE


def box(parameters: Parameters, heeded: Integers) -> Floats:
    """The lower and upper ends of every parameter: its fixed value, its range, or if `heeded` its prior's support."""
    ends = np.array([parameters.fixed, parameters.fixed])
    for place, prior in parameters.priors.items():
        ends[:, place] = prior[1:3] if place in heeded else RANGES[parameters.kinds[place]]
    return ends


def margin_start(parameters: Parameters, ends: Floats, returns: Floats, series: int, guess: int) -> Floats:
    """A column of MARGIN_NAMES within `ends` and the constraints."""
    places, (news, past, falls) = parameters.margins[:, series], GUESSES[guess]
    lower, upper = ends[:, places]
    wanted = _within(np.array([returns.mean(), 0, 0, news, falls, past, 8]), lower, upper, parameters.units[places])
    floor = wanted.copy()
    floor[3] = max(lower[3], -upper[4])
    floor[4:6] = max(lower[4], -floor[3]), lower[5]
    wanted[3] = max(wanted[3], min(news - wanted[4], (floor[3] + upper[3]) / 2))
    tried = np.repeat(wanted[:, None], len(SHRINKING), axis=1)
    tried[3:6] = floor[3:6, None] + (wanted[3:6] - floor[3:6])[:, None] * SHRINKING
    allowed = (margin_slack(tried) >= 0).all(axis=0) & (floor[3] <= upper[3])
    if not allowed.any():
        raise _no_room(parameters, places, "alpha + gamma >= 0 and alpha + beta + gamma / 2 < 1")
    start: Floats = tried[:, allowed.argmax()]
    start[2] = returns.var() * max(margin_slack(start)[1], 1e-3)
    start[2:3] = _within(start[2:3], lower[2:3], upper[2:3], parameters.units[places[2:3]])
    return start


def correlation_start(parameters: Parameters, ends: Floats, moments: Floats, guess: int) -> Floats:
    """The dynamics and `nu`, within `ends` and the constraints."""
    lower, upper = (parts(end, parameters.series).dynamics for end in ends)
    wanted = np.array(GUESSES[guess])[:, None] * [[0.5], [1], [0.5]]
    wanted, floor = np.broadcast_to(wanted ** (0.5 if parameters.diagonal else 1), lower.shape), lower
    if parameters.diagonal:  # The elements of one matrix must be alike, so the free ones start near any that are held.
        floor = np.clip(lower.max(axis=1, keepdims=True), lower, upper)
        wanted = np.where(floor > 0, floor, wanted)
    tried = floor[..., None] + (_within(wanted, lower, upper, 1.0) - floor)[..., None] * SHRINKING
    allowed = (dynamics_slack(tried, moments) >= 0).all(axis=0)
    if not allowed.any():
        rule = "a positive definite intercept for Q" if parameters.diagonal else "a + b + delta * g < 1"
        raise _no_room(parameters, parameters.dynamics.ravel(), rule)
    return np.append(tried[..., allowed.argmax()], _within(np.array([8.0]), ends[0, -1:], ends[1, -1:], 1.0))


def _within(wanted: Floats, lower: Floats, upper: Floats, units: Floats | float) -> Floats:
    """Values at an end, or past it, move a little way inside."""
    with np.errstate(invalid="ignore"):
        margin = np.where(lower == upper, 0, 0.01 * np.minimum(upper - lower, units))
    return np.where(wanted <= lower, lower + margin, np.where(wanted >= upper, upper - margin, wanted))


def _no_room(parameters: Parameters, places: Integers, rule: str) -> InputError:
    given = [place for place in places.tolist() if place in parameters.keys and parameters.kinds[place] in COUPLED]
    message = f"The priors of {parameters.listed(given)} leave no room for the constraint, which is {rule}."
    return InputError(message, field=f"model.priors.{parameters.keys[given[0]]}")
