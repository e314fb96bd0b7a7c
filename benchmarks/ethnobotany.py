"""Surveys against the CPU times that ethnobotanyR takes: `python -m benchmarks.ethnobotany`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import bayesd
from benchmarks.report import hardware, pin_to_one_core, table

REPEATS = 5


def survey(informants: int, species: int, uses: int) -> dict[str, Any]:
    """With a row for every informant and species."""
    rng = np.random.default_rng(1)
    who, what = np.divmod(np.arange(informants * species), species)
    chances = rng.beta(1, 3, (uses, species))
    columns = {f"use{use}": (rng.random(who.size) < own[what]).astype(float) for use, own in enumerate(chances)}
    return {"informant": who, "sp_name": what, **columns}


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    pin_to_one_core()
    plain, small, single, large = {"kind": "ethnobotany"}, survey(20, 4, 10), survey(20, 1, 1), survey(1000, 500, 20)
    many = bayesd.Settings(draws=5000)
    resampled, judged = plain | {"resample_size": 1000}, plain | {"consensus": {"competence": 0.7}}
    # The baselines are the lower ends of the times stated for ethnobotanyR 0.1.8 on one AMD EPYC core.
    tasks: list[tuple[str, float | None, Callable[[], object]]] = [
        ("All indices of 80 rows (ours with intervals from 4,000 draws)", 0.1, lambda: bayesd.fit(plain, small)),
        ("Bootstrap of 20 informants, 20,000 resamples of 1,000", 0.6, lambda: bayesd.fit(resampled, single, many)),
        ("The same with exact weights", 0.6, lambda: bayesd.fit(plain, single, many)),
        ("1,000 informants, 500 species, 20 uses, with consensus", None, lambda: bayesd.fit(judged, large)),
    ]
    rows = []
    for name, baseline, work in tasks:
        ours = least_seconds(work)
        against = [f"{baseline:g}", f"{baseline / ours:.0f}x"] if baseline else ["", ""]
        rows.append([name, f"{ours:.3f}", *against])
    print(table(["Task", "bayesd, CPU s", "ethnobotanyR, stated CPU s", "Speed-up"], rows), hardware(), sep="\n\n")


if __name__ == "__main__":
    main()
