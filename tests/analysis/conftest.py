import numpy as np
import pytest
from scipy.signal import lfilter


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def markov(rng):
    """Stationary standard normal chains along the last axis, with a given lag-one correlation."""

    def simulate(shape, correlation=0.0):
        noise = rng.standard_normal(shape)
        noise[..., 1:] *= np.sqrt(1 - correlation**2)
        return lfilter([1], [1, -correlation], noise)

    return simulate
