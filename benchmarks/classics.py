"""The six classic examples, as bayesd's templates beside JAGS, all on one core.

    python -m benchmarks.classics [--data FOLDER] [--only EXAMPLE ...] [--seed SEED]

ESS/s is the smallest bulk ESS over the continuous parameters per CPU second, set-up and warm-up included. Both keep the
same number of draws. For bayesd the time runs from the table to the summary, in a process that has fitted other models,
as a worker has. For JAGS it is that of its process, up to the last draw.

Each ratio is against the better of JAGS and a recorded figure for LaplacesDemon. An example scores nothing, and the
exit status is 1, if either sampler has not converged or their posteriors differ.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

import bayesd
from bayesd import templates
from benchmarks.models import CHAINS, Array, Data
from benchmarks.report import hardware, pin_to_one_core, progress, table
from benchmarks.runs import Run
from benchmarks.scoring import disagreement, rate, unconverged

JAGS_MODELS = Path(__file__).with_name("jags")
JAGS_ADAPTATION, JAGS_BURN_IN = 300, 200
SECONDS_TO_WRITE = 2e-6  # A generous bound on JAGS's time to write one number.
BOUNDS, LAGS = [-1.3, 1.1], [1, 5, 20]

Table = dict[str, Array]


def _regression(rng: Generator) -> Table:
    x = 0.4 * rng.normal(size=(39, 3)) + 0.3 * rng.normal(size=(39, 1))
    return {"y": rng.normal(5 + x @ [0.6, 1.2, 0.9], 0.7)} | {f"x{k + 1}": x[:, k] for k in range(3)}


def _change_point(rng: Generator) -> Table:
    x = np.linspace(-1.4, 1.2, 29)
    return {"x": x, "y": rng.normal(0.55 - 0.4 * x - 0.6 * np.maximum(x, 0), 0.02)}


def _koyck(rng: Generator) -> Table:
    x, y, z = rng.binomial(1, 0.085, 200).astype(float), [0.0], 0.0
    for impulse in x:
        z = impulse + 0.7 * z
        y.append(rng.normal(0.5 + 0.3 * y[-1] + 2 * z, 0.5))
    return {"x": x, "y": np.array(y[1:])}


def _arch(rng: Generator, premiums: tuple[float, float] = (0, 0)) -> Table:
    y, residual, variance = [0.0], 0.0, 0.5
    for _ in range(400):
        mean = 0.1 + 0.4 * y[-1] + premiums[residual <= 0] * variance
        variance = 0.5 + (0.15 if residual > 0 else 0.55) * residual**2
        residual = rng.normal(0, np.sqrt(variance))
        y.append(mean + residual)
    return {"y": np.array(y[1:])}


def _var(rng: Generator) -> Table:
    y = rng.normal(size=(99, 3))
    for t in range(1, 99):
        y[t, 1:] += 0.9 * y[t - 1, 0] - 0.3 * y[t - 1, 1:]
    return dict(zip(("close", "high", "low"), (y / y.std(axis=0, ddof=1)).T, strict=True))


def _series_for_jags(columns: Table) -> Data:
    return {**columns, "T": len(columns["y"])}


def _regression_for_jags(columns: Table) -> Data:
    x = np.column_stack([columns[name] for name in sorted(columns) if name != "y"])
    return {"y": columns["y"], "X": x, "T": len(x), "K": x.shape[1]}


def _var_for_jags(columns: Table) -> Data:
    y, first = np.column_stack([columns[name] for name in sorted(columns)]), max(LAGS)
    x = np.column_stack([series[first - lag : -lag] for series in y.T for lag in LAGS])
    return {"y": y[first:], "X": x, "T": len(x), "K": x.shape[1], "J": y.shape[1]}


@dataclass(frozen=True)
class Example:
    template: str  # Also the name of its JAGS model.
    file: str
    simulate: Callable[[Generator], Table]
    scored: str  # The continuous parameters.
    draws: int  # For each chain: enough for JAGS to reach an ESS of several hundred.
    start: Data  # For JAGS, which would otherwise start a half-Cauchy far out. bayesd gets no help.
    laplaces_demon: float | None  # ESS/s of version 16.1's factor slice sampler on an AMD EPYC core, within about 2x.
    options: dict[str, Any] = field(default_factory=dict)
    for_jags: Callable[[Table], Data] = _series_for_jags
    also_compared: str = ""

    @property
    def variables(self) -> list[str]:
        return [*self.scored.split(), *self.also_compared.split()]


EXAMPLES = {
    example.template: example
    for example in (
        Example(
            "linear_regression",
            "snacks.csv",
            _regression,
            "alpha beta sigma",
            10_000,
            {"sigma": 1},
            140,
            for_jags=_regression_for_jags,
        ),
        Example(
            "change_point",
            "stagnant.csv",
            _change_point,
            "alpha beta theta sigma",
            10_000,
            {"sigma": 1},
            32,
            {"bounds": BOUNDS},
            lambda columns: _series_for_jags(columns) | {"bounds": BOUNDS},
        ),
        Example("koyck", "koyck.csv", _koyck, "alpha beta phi lambda sigma", 4000, {"sigma": 1}, 92),
        Example("threshold_arch", "tarch.csv", _arch, "alpha phi omega theta", 1500, {"omega": 1}, 460),
        Example(
            "threshold_arch_in_mean",
            "tarch-m.csv",
            lambda rng: _arch(rng, (0.3, -0.2)),
            "alpha phi omega theta gamma",
            4000,
            {"omega": 1},
            None,
        ),
        Example(
            "var_ssvs",
            "eurusd-var.csv",
            _var,
            "alpha sigma Phi",
            2500,
            {"sigma": [1, 1, 1]},
            None,
            {"lags": LAGS},
            _var_for_jags,
            "effect",
        ),
    )
}


def load(example: Example, folder: Path | None) -> Table:
    if folder is None:
        return example.simulate(np.random.default_rng(zlib.crc32(example.template.encode())))
    rows = np.genfromtxt(folder / example.file, delimiter=",", names=True)
    return {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}


def run_bayesd(example: Example, columns: Table, seed: int) -> tuple[Run, bayesd.Posterior]:
    started = time.process_time()
    source = templates.lower(example.template, example.options, columns)
    posterior = bayesd.fit(source, {}, bayesd.Settings(chains=CHAINS, draws=example.draws, seed=seed))
    seconds = time.process_time() - started
    return Run(seconds, seconds, dict(zip(*posterior.draws(example.variables), strict=True))), posterior


def _r_dump(values: Data) -> str:
    def written(value: Array) -> str:
        numbers = f"c({', '.join(map(repr, value.ravel(order='F').tolist()))})"
        return f"structure({numbers}, .Dim = c{value.shape})" if value.ndim > 1 else numbers

    return "".join(f'"{name}" <- {written(np.asarray(value, float))}\n' for name, value in values.items())


def _jags(folder: Path, commands: list[str]) -> float:
    """The CPU seconds that a script takes."""
    (folder / "script").write_text("\n".join([*commands, "exit", ""]))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(["jags", "script"], cwd=folder, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise RuntimeError(f"JAGS failed:\n{done.stdout}{done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_jags(example: Example, columns: Table, seed: int, names: list[str]) -> Run:
    """Its elements get bayesd's `names`."""
    chains = range(1, CHAINS + 1)
    commands = [
        "load glm",
        "model in model.bug",
        "data in data.R",
        f"compile, nchains({CHAINS})",
        *(f"parameters in start{chain}.R, chain({chain})" for chain in chains),
        "initialize",
        f"adapt {JAGS_ADAPTATION}",
        f"update {JAGS_BURN_IN}",
        *(f"monitor {variable}" for variable in example.variables),
        f"update {example.draws}",
    ]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copy(JAGS_MODELS / f"{example.template}.bug", folder / "model.bug")
        (folder / "data.R").write_text(_r_dump(example.for_jags(columns)))
        for chain in chains:
            start = _r_dump(example.start | {".RNG.seed": CHAINS * seed + chain})
            (folder / f"start{chain}.R").write_text(f'{start}".RNG.name" <- "base::Mersenne-Twister"\n')
        seconds = _jags(folder, [*commands, "coda *"])
        if CHAINS * example.draws * len(names) * SECONDS_TO_WRITE > 0.01 * seconds:
            seconds = _jags(folder, commands)  # The same draws, without the cost of writing them as text.
        listed = [line.split()[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
        draws = np.array([np.loadtxt(folder / f"CODAchain{chain}.txt", usecols=1) for chain in chains])
    by_name = dict(zip(listed, draws.reshape(CHAINS, len(listed), -1).swapaxes(0, 1), strict=True))
    in_order = sorted(listed, key=lambda name: _place(name, example.variables))
    return Run(seconds, seconds, {ours: by_name[theirs] for ours, theirs in zip(names, in_order, strict=True)})


def _place(element: str, variables: list[str]) -> tuple[int, ...]:
    """Sorts JAGS's elements into our order. Its VAR coefficients are [(from, lag), to], and ours [from, to, lag]."""
    variable, _, inside = element.rstrip("]").partition("[")
    indexes = [int(index) - 1 for index in inside.split(",") if index]
    if len(indexes) == 2:
        source, lag = divmod(indexes[0], len(LAGS))
        indexes = [source, indexes[1], lag]
    return variables.index(variable), *indexes


def _score(example: Example, run: Run) -> float:
    scored = {name: draws for name, draws in run.draws.items() if name.partition("[")[0] in example.scored.split()}
    return rate([Run(run.sample_s, run.answer_s, scored)])


def compare(example: Example, columns: Table, seed: int) -> tuple[list[str], str | None]:
    """A row of the table, and why it scores nothing if it does not."""
    ours, posterior = run_bayesd(example, columns, seed)
    theirs = run_jags(example, columns, seed, list(ours.draws))
    problems = [
        f"bayesd: {problem}" for problem in [*posterior.report.diagnostics.problems, unconverged(ours)] if problem
    ]
    problems += [f"JAGS: {problem}" for problem in [unconverged(theirs)] if problem]
    fault = problems[0] if problems else disagreement(ours, theirs)
    our_rate, their_rate, recorded = _score(example, ours), _score(example, theirs), example.laplaces_demon
    row = [example.template, posterior.report.method, f"{CHAINS} x {example.draws:,}"]
    for run, speed in (ours, our_rate), (theirs, their_rate):
        row += [f"{speed * run.sample_s:,.0f}", f"{run.sample_s:.2f}", f"{speed:,.0f}"]
    ratio = "none" if fault else f"{our_rate / max(their_rate, recorded or 0):.1f}x"
    return [*row, f"{recorded:,.0f}" if recorded else "not run", ratio], fault


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    files = ", ".join(example.file for example in EXAMPLES.values())
    parser.add_argument("--data", type=Path, metavar="FOLDER", help=f"in place of simulated data: {files}")
    parser.add_argument("--only", nargs="+", choices=list(EXAMPLES), default=list(EXAMPLES), metavar="EXAMPLE")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not shutil.which("jags"):
        parser.error("JAGS is not on the path. On Debian: apt-get install jags")
    try:
        tables = {name: load(EXAMPLES[name], options.data) for name in options.only}
    except OSError as error:
        parser.error(str(error))
    pin_to_one_core()
    bayesd.warm_up()
    rows, faults = [], []
    for name, columns in tables.items():
        row, fault = compare(EXAMPLES[name], columns, options.seed)
        progress("  ".join(row))
        rows.append(row)
        faults += [f"- {name}: {fault}"] if fault else []
    figures = [f"{sampler} {figure}" for sampler in ("bayesd", "JAGS") for figure in ("ESS", "CPU s", "ESS/s")]
    print(table(["Example", "Method", "Draws", *figures, "LaplacesDemon ESS/s", "Ratio"], rows))
    print("", *faults, hardware(), sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
