"""R-hat and effective sample size of series shaped (chains, length).

Both follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization, folding, and localization".
"""

import math

import numpy as np
from scipy import fft

from bayesd.arrays import Floats
from bayesd.jit import jit

DIRECT_LAGS = 128  # Past about this many lags, an FFT of them all is cheaper.
TOO_SLOW = -1.0
NO_LAGS = np.empty(0)


def assess(series: Floats) -> tuple[list[float], list[float]]:
    """The R-hat and the effective sample size of each of `series` (count, chains, length), which it centres."""
    figures = np.empty((3, len(series)))
    _assess_directly(series, NO_LAGS, figures)
    rhats, sizes, variances = figures.tolist()
    while TOO_SLOW in sizes:
        slow = sizes.index(TOO_SLOW)
        sizes[slow] = _geyer_size(series[slow], variances[slow], _all_autocovariances(series[slow]))
    return rhats, sizes


def _all_autocovariances(centred: Floats) -> Floats:
    length = centred.shape[1]
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).sum(axis=0)
    return np.asarray(fft.irfft(power, padded)[:length] / centred.size, dtype=np.float64)


@jit()
def _assess_directly(series: Floats, no_lags: Floats, figures: Floats) -> None:
    """Overwrite the rows of `figures` with R-hats, effective sizes and pooled variances."""
    for i in range(len(series)):
        rhat, variance = centre_chains(series[i])
        figures[0, i], figures[1, i], figures[2, i] = rhat, _geyer_size(series[i], variance, no_lags), variance


@jit(fastmath={"reassoc", "contract"})
def centre_chains(series: Floats) -> tuple[float, float]:
    """Subtract each chain's mean. Returns R-hat, and the variance within and between chains together."""
    chains, length = series.shape
    squares = grand_mean = spread = 0.0
    for chain in range(chains):
        total = 0.0
        for i in range(length):
            total += series[chain, i]
        mean = total / length
        for i in range(length):
            series[chain, i] -= mean
            squares += series[chain, i] * series[chain, i]
        step = mean - grand_mean  # Welford's update.
        grand_mean += step / (chain + 1)
        spread += step * (mean - grand_mean)
    variance = squares / series.size + spread / max(chains - 1, 1)
    return math.sqrt(variance * chains * (length - 1) / squares), variance


@jit(fastmath={"reassoc", "contract"})
def _autocovariance_pair(centred: Floats, lag: int) -> tuple[float, float]:
    """The autocovariances at `lag` and the next, averaged over chains."""
    chains, length = centred.shape
    even = odd = 0.0
    for chain in range(chains):
        for i in range(length - lag - 1):
            even += centred[chain, i] * centred[chain, np.uint64(i + lag)]
            odd += centred[chain, i] * centred[chain, np.uint64(i + lag + 1)]
        even += centred[chain, length - lag - 1] * centred[chain, length - 1]
    return even / centred.size, odd / centred.size


@jit()
def _geyer_size(centred: Floats, variance: float, autocovariances: Floats) -> float:
    """The effective sample size by Geyer's (1992) initial monotone sequence, with Stan's bound for antithetic chains.

    Given no `autocovariances`, it computes those it needs, and answers `TOO_SLOW` if they are too many.
    """
    if variance == 0:
        return float(centred.size)
    length = centred.shape[1]
    within = total = 0.0
    smallest_pair = np.inf
    lag = np.int64(0)
    while True:
        if autocovariances.size:
            even, odd = autocovariances[lag], autocovariances[lag + 1]
        elif lag < DIRECT_LAGS:
            even, odd = _autocovariance_pair(centred, int(lag))
        else:
            return TOO_SLOW
        if lag == 0:
            even = within = even * length / (length - 1)
        even, odd = 1 - (within - even) / variance, 1 - (within - odd) / variance
        if lag + 4 >= length or not even + odd > 0:
            break
        smallest_pair = min(smallest_pair, even + odd)
        total += smallest_pair
        lag += 2
    autocorrelation_time = 2 * total - 1 + (even if even > 0 or even + odd >= 0 else 0.0)
    return float(centred.size / max(autocorrelation_time, 1 / math.log10(centred.size)))
