"""Simulated data for each template's example."""

import math
from collections.abc import Mapping, Sequence
from random import Random

Table = Mapping[str, Sequence[float | str]]


def regression(rng: Random) -> Table:
    x, w = ([rng.gauss(0, 1) for _ in range(40)] for _ in range(2))
    return {"x": x, "w": w, "y": [rng.gauss(1 + 2 * a - b, 0.5) for a, b in zip(x, w, strict=True)]}


def change_point(rng: Random) -> Table:
    x = [k / 4 for k in range(40)]
    return {"x": x, "y": [rng.gauss(1 + 0.5 * at - 1.5 * max(at - 6, 0), 0.2) for at in x]}


def koyck(rng: Random) -> Table:
    x, y, z = [float(rng.random() < 0.15) for _ in range(120)], [1.0], 0.0
    for impulse in x:
        z = impulse + 0.7 * z
        y.append(rng.gauss(0.5 + 0.3 * y[-1] + 2 * z, 0.4))
    return {"x": x, "y": y[1:]}


def threshold_arch(rng: Random, premiums: tuple[float, float] = (0, 0)) -> Table:
    y, residual, variance = [0.0], 0.0, 0.5
    for _ in range(300):
        mean = 0.1 + 0.4 * y[-1] + premiums[residual <= 0] * variance
        variance = 0.5 + (0.15 if residual > 0 else 0.5) * residual**2
        residual = rng.gauss(0, math.sqrt(variance))
        y.append(mean + residual)
    return {"y": y[1:]}


def threshold_arch_in_mean(rng: Random) -> Table:
    return threshold_arch(rng, (0.3, -0.1))


def var(rng: Random) -> Table:
    prices, wages = [0.0], [0.0]
    for _ in range(100):
        wages.append(rng.gauss(0.6 * prices[-1], 1))
        prices.append(rng.gauss(0.5 * prices[-1], 1))
    return {"prices": prices[1:], "wages": wages[1:]}


def garch(rng: Random) -> Table:
    y, variance = [0.0], 1.0
    for _ in range(400):
        variance = 0.15 + 0.25 * y[-1] ** 2 + 0.6 * variance
        y.append(rng.gauss(0, math.sqrt(variance)))
    return {"y": y[1:]}


def _successes(rng: Random, trials: int, chance: float) -> float:
    return sum(rng.random() < chance for _ in range(trials))


def proportion(rng: Random) -> Table:
    return {"y": [_successes(rng, 90, 0.6)], "n": [90]}


def ab_test(rng: Random) -> Table:
    return {"group": ["A", "B"], "y": [_successes(rng, 1000, p) for p in (0.1, 0.13)], "n": [1000, 1000]}


def sample(rng: Random) -> Table:
    return {"y": [rng.gauss(0.6, 1) for _ in range(25)]}


def two_samples(rng: Random) -> Table:
    return {"group": ["control", "drug"] * 20, "y": [rng.gauss(mean, 1) for mean in [5, 5.8] * 20]}


def groups(rng: Random) -> Table:
    means = {label: rng.gauss(10, 2) for label in "ABCDEFGH"}
    labels = [label for label in means for _ in range(5)]
    return {"group": labels, "y": [rng.gauss(means[label], 1) for label in labels]}


def studies(rng: Random) -> Table:
    errors = [rng.uniform(0.1, 0.3) for _ in range(10)]
    return {"group": list("ABCDEFGHIJ"), "y": [rng.gauss(rng.gauss(0.4, 0.4), se) for se in errors], "se": errors}
