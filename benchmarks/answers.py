"""How long answers take through HTTP: `python -m benchmarks.answers [--scale 0.01]`.

Every request is new to the service, so no stored result is timed.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.server import Server, serve

Json = dict[str, Any]

ARMS = "y ~ binomial(n, p); p[1:2] ~ beta(1, 1)"
SCHOOLS = "y ~ normal(theta, s); theta ~ normal(mu, tau); mu ~ normal(0, 5); tau ~ half_cauchy(5)"
EFFECT = "y ~ normal(delta * sigma, sigma); sigma ~ jeffreys(); delta ~ cauchy(0, 0.707)"
NO_EFFECT = "y ~ normal(0, sigma); sigma ~ jeffreys()"


def program(code: str, **data: Any) -> Json:
    return {"model": {"kind": "program", "code": code}, "data": data}


def post(server: Server, path: str, request: Json) -> Any:
    answer = server.result(f"/v1/{path}", json.dumps(request).encode())
    for part in [answer, *answer.get("results", [])]:
        if part.get("error"):
            raise SystemExit(f"{path} failed: {part['error']}")
    return answer


def exact_fit(server: Server, rng: np.random.Generator, _: int) -> None:
    post(server, "fits", program("r ~ binomial(n, p); p ~ beta(1, 1)", r=int(rng.integers(10**9)), n=10**9))


def template_t_test(server: Server, rng: np.random.Generator, _: int) -> None:
    request = {"model": {"kind": "template", "name": "t_test"}, "data": {"y": rng.normal(0.4, 1, 30).tolist()}}
    post(server, "fits", request)


def bridged_t_test(server: Server, rng: np.random.Generator, _: int) -> None:
    y = rng.normal(0.4, 1, 30).tolist()
    fits = [post(server, "fits", program(code, y=y))["id"] for code in (EFFECT, NO_EFFECT)]
    if post(server, "comparisons", {"fits": fits})["log_bayes_factors"] is None:
        raise SystemExit("The comparison gave no Bayes factor.")


def arms(rng: np.random.Generator, count: int) -> Json:
    trials = rng.integers(500, 5000, (count, 2))
    tests = zip(rng.binomial(trials, 0.1).tolist(), trials.tolist(), strict=True)
    return program(ARMS) | {"variations": [{"y": y, "n": n} for y, n in tests]}


def ab_tests(server: Server, rng: np.random.Generator, count: int) -> None:
    post(server, "batches", arms(rng, count))


def ab_tests_with_lift(server: Server, rng: np.random.Generator, count: int) -> None:
    post(server, "batches", arms(rng, count) | {"expressions": {"lift": "p[2] / p[1] - 1", "wins": "p[2] > p[1]"}})


def ab_test_template(server: Server, rng: np.random.Generator, count: int) -> None:
    template = {"model": {"kind": "template", "name": "ab_test"}, "data": {"group": ["old", "new"]}}
    post(server, "batches", arms(rng, count) | template)


def hierarchical_fits(server: Server, rng: np.random.Generator, count: int) -> None:
    errors = rng.uniform(9, 18, (count, 8))
    studies = zip(rng.normal(5, np.hypot(errors, 5)).tolist(), errors.tolist(), strict=True)
    post(server, "batches", program(SCHOOLS) | {"variations": [{"y": y, "s": s} for y, s in studies]})


class Case(NamedTuple):
    title: str
    run: Callable[[Server, np.random.Generator, int], None]
    goal: float
    repeats: int = 1
    items: int = 1


CASES = [
    Case("An exact fit", exact_fit, 0.01, repeats=200),
    Case("The t-test's Bayes factor, from two new programs", bridged_t_test, 0.5),
    Case("The same programs on other data", bridged_t_test, 0.5, repeats=10),
    Case("The t-test's Bayes factor, from the template", template_t_test, 0.5),
    Case("Conjugate A/B tests", ab_tests, 10, items=10_000),
    Case("The same, with lift and the chance of winning", ab_tests_with_lift, 10, items=10_000),
    Case("The same, from the template", ab_test_template, 10, items=10_000),
    Case("Hierarchical fits of eight groups", hierarchical_fits, 30, items=1000),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the repeats and items to run")
    scale, rng = parser.parse_args().scale, np.random.default_rng(1)
    print("| Request | Items | Median seconds | Goal at full size |\n| --- | ---: | ---: | ---: |")
    with serve(workers=2) as server:
        for case in CASES:
            items, seconds = max(round(case.items * scale), 1), []
            for _ in range(max(round(case.repeats * scale), 1)):
                started = time.perf_counter()
                case.run(server, rng, items)
                seconds.append(time.perf_counter() - started)
            print(f"| {case.title} | {items:,} | {statistics.median(seconds):.3g} | {case.goal:g} |", flush=True)


if __name__ == "__main__":
    main()
