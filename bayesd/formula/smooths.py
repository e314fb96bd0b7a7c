"""`s()` and `t2()`: a spline's free columns get flat priors, and each penalised block is a group of effects."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bayesd.arrays import Floats
from bayesd.formula import splines
from bayesd.formula.computing import is_categorical, numbers
from bayesd.formula.design import Column, check_size, coded
from bayesd.formula.frame import Frame
from bayesd.formula.parsing import Arguments, brms_name, spell
from bayesd.formula.program import Program, joined, written
from bayesd.language.syntax import Call, Node

MOST_DIMENSIONS = 3
MOST_FUNCTIONS = 300
MOST_CURVES = 30  # Levels of a `by` factor.
PENALISED = {1: 8, 2: 27, 3: 100}  # A thin plate's default number of penalised columns, by its dimensions.


def points_of(variables: Sequence[Node], frame: Frame) -> Floats:
    return np.column_stack([numbers(variable, frame) for variable in variables])


def stem_of(arguments: Arguments) -> str:
    """`s(x, z)` is `sxz`."""
    if len(arguments.columns) > MOST_DIMENSIONS:
        raise arguments.fault(f"may have at most {MOST_DIMENSIONS} columns. Give its options by name.")
    return brms_name(arguments.call.function + "".join(map(spell, arguments.columns)))


def multipliers(arguments: Arguments, frame: Frame) -> Sequence[Column | None]:
    """One for each curve: a level of the factor `by`, the numbers `by`, or None."""
    if (by := arguments.get("by")) is None:
        return [None]
    if len(columns := coded(by, frame, every_level=True)) > MOST_CURVES:
        raise arguments.fault(f"has {len(columns):,} levels of `by`, past the limit of {MOST_CURVES}.")
    return columns


def _spline(arguments: Arguments, points: Floats) -> splines.Spline:
    def one(x: Floats, kind: str, size: int) -> splines.Spline:
        if (distinct := len(np.unique(x, axis=0))) < size:
            raise arguments.fault(f"has {distinct} distinct values, too few for k = {size}. Set a smaller `k`.")
        return splines.thin_plate(x, size) if kind == "tp" else splines.cubic(x, size, cyclic=kind == "cc")

    rows, dimensions = points.shape
    if not np.ptp(points, axis=0).all():
        raise arguments.fault("needs columns that vary.")
    if arguments.call.function == "s":
        kind = arguments.choice("bs", ["tp", "cr", "cc"] if dimensions == 1 else ["tp"])
        free = splines.free_polynomials(dimensions)
        size = arguments.count("k", free + PENALISED[dimensions], free + 1, MOST_FUNCTIONS)
        check_size(spell(arguments.call), rows, size)
        return one(points, kind, size)
    kind, sizes = arguments.choice("bs", ["cr", "tp", "cc"]), arguments.counts("k", 5, 3, MOST_FUNCTIONS)
    if len(sizes) not in (1, dimensions):
        raise arguments.fault("takes one `k`, or one for each column.")
    sizes *= dimensions // len(sizes)
    check_size(spell(arguments.call), rows, math.prod(sizes))
    return splines.tensor_product(points, [one(points[:, [k]], kind, size) for k, size in enumerate(sizes)])


def write_smooth(call: Call, parameter: str, program: Program) -> list[str]:
    """What the term adds to its predictor."""
    arguments, frame = Arguments(call, "k bs by", variadic=True), program.frame
    stem, points, by = stem_of(arguments), points_of(arguments.columns, frame), arguments.get("by")
    with np.errstate(all="ignore"):
        spline = _spline(arguments, points)
        if by is None or is_categorical(by, frame):  # A curve that multiplies numbers needs its own constant.
            spline = splines.centred(spline, points)

    def part(curve: Column | None, chosen: slice | int, rows: Frame) -> Floats:
        basis = rows.once(spline.basis, lambda: spline.basis(points_of(arguments.columns, rows)))
        return (basis[:, chosen].T * (curve.values(rows) if curve else 1.0)).T

    if not np.isfinite(part(None, slice(None), frame)).all():
        raise arguments.fault("has no stable basis over these values. Rescale them, or set a smaller `k`.")
    parts, ends, curves = [], np.cumsum(spline.widths).tolist(), multipliers(arguments, frame)
    check_size(spell(call), frame.rows, ends[-1] * len(curves))
    for curve in curves:
        own = joined(parameter, stem + (curve.name if curve else ""))
        for k in range(ends[0]):
            name = joined(parameter, stem + (f":{curve.name}" if curve else ""), str(k + 1))
            slope = program.scalar(f"bs_{name}", [f"b_{name}", joined("b", parameter), "b"], "flat()")
            parts.append(f"{slope} * {program.data(f'Xs_{name}', partial(part, curve, k))}")
        for k, width in enumerate(spline.widths[1:], 1):
            classes = [f"sds_{own}", f"sds_{joined(parameter, stem)}", joined("sds", parameter), "sds"]
            sd, effects = program.deviation(f"sds_{own}_{k}", classes), written(program.claim(f"s_{own}_{k}"))
            program.effects.append(f"{effects}[1:{width}] ~ normal(0, {sd})")
            columns = program.data(f"Zs_{own}_{k}", partial(part, curve, slice(ends[k - 1], ends[k])))
            parts.append(f"{columns} @ {effects}")
    return parts
