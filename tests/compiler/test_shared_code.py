"""Programs that differ only in their numbers share native code, and nothing else does."""

import numpy as np
import pytest
from scipy import stats

import bayesd
from bayesd.compiler import kernel
from bayesd.compiler.emit import emit_program
from bayesd.programs.fitting import compile_target

SCHOOLS = "y ~ normal(theta, s); theta ~ normal(mu, tau); mu ~ normal(0, scale); tau ~ half_cauchy(5)"
PROGRAMS = [
    SCHOOLS,
    "k ~ poisson(exp(a[g] + b * y)); a[1:3] ~ normal(0, scale); b ~ student_t(scale, 0, 1)",
    "m[1] = y[1]; for t in 2:n { m[t] = r * m[t-1] + y[t-1] / scale }; y[1:n] ~ cauchy(m, 1); r ~ uniform(-1, 1)",
    "y ~ normal(a[g], u); a[levels(g)] ~ normal(0, scale); u ~ gamma(n, scale)",
]


def data(seed):
    rng = np.random.default_rng(seed)
    numbers = {"y": rng.normal(size=8), "s": rng.uniform(1, 3, 8), "scale": rng.choice([1, 2, 3, 5.5, 8, rng.random()])}
    return numbers | {"k": rng.poisson(3, 8), "g": rng.integers(1, 4, 8), "n": rng.integers(6, 9)}


@pytest.fixture(autouse=True)
def no_code_yet():
    kernel._compiled.clear()


@pytest.mark.parametrize("code", PROGRAMS)
def test_equal_keys_mean_equal_code(code, monkeypatch):
    texts, native_code = {}, kernel._native_code

    def recording(program, structure, optimise):
        texts.setdefault(structure.key, []).append(str(emit_program(program, structure, optimise).module))
        return native_code(program, structure, optimise)

    monkeypatch.setattr(kernel, "_native_code", recording)
    for seed in range(16):
        compile_target(code, data(seed))
    assert None not in texts
    assert max(map(len, texts.values())) > 1
    assert all(len(set(same)) == 1 for same in texts.values())


def test_kernels_that_share_code_keep_their_own_numbers():
    given = [{"y": 0.3, "scale": 3.7}, {"y": -4.1, "scale": 0.9}]
    targets = [compile_target("y ~ cauchy(m, 1); m ~ cauchy(0, scale)", own) for own in given]
    assert targets[0].address == targets[1].address
    points = np.linspace(-1, 1, 4)[:, None]
    for target, own in zip(targets, given, strict=True):
        (m,) = target.variables(points.T).values()
        expected = stats.cauchy.logpdf(own["y"], m) + stats.cauchy.logpdf(m, 0, own["scale"])
        np.testing.assert_allclose(np.diff(target.evaluate(points)[0]), np.diff(expected), rtol=1e-10)


def test_draws_do_not_depend_on_what_was_compiled_before():
    def draws(seed):
        return bayesd.fit(SCHOOLS, data(seed) | {"scale": 3.3 + seed}, bayesd.Settings(seed=1, draws=100)).values

    alone = draws(1)
    compiled = len(kernel._compiled)
    kernel._compiled.clear()
    draws(2)
    np.testing.assert_array_equal(draws(1), alone)
    assert len(kernel._compiled) == compiled
