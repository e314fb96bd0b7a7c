"""Put statements in an order that can run, after Allen and Kennedy (1987).

Only loops that carry a recurrence stay shared and serial. Every other loop belongs to one statement, whose
iterations are independent. Indexes come from data, so dependences are found exactly, by listing the elements.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, NamedTuple

import numpy as np

from bayesd.errors import InputError
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Expr, extent, index
from bayesd.ir.graphs import components
from bayesd.ir.statements import Write, Writer, by_array
from bayesd.ir.traverse import occurrences, substitute


@dataclass(frozen=True)
class Recurrence(Generic[Writer]):
    """A loop whose iterations must run in order. The statements inside no longer list it among their own loops."""

    variable: Expr
    body: Sequence[Writer | Recurrence[Writer]]


class _Dependence(NamedTuple):
    reader: Write
    writer: Write
    level: int  # The outermost shared loop in which the two iterations differ, or the number of shared loops.
    on_later: bool


def statements_in(steps: Sequence[Writer | Recurrence[Writer]]) -> Iterator[Writer]:
    for step in steps:
        if isinstance(step, Recurrence):
            yield from statements_in(step.body)
        else:
            yield step


def unscheduled(step: Writer | Recurrence[Writer], serial: tuple[Expr, ...] = ()) -> list[Writer]:
    """The statements of a step, each with all its loops again."""
    if isinstance(step, Recurrence):
        return [write for inner in step.body for write in unscheduled(inner, (*serial, step.variable))]
    return [replace(step, loops=serial + step.loops)]


def schedule(writes: Sequence[Writer]) -> list[Writer | Recurrence[Writer]]:
    writers = by_array(writes)
    steps: list[Writer | Recurrence[Writer]] = []
    for group in components(writes, lambda write: [w for array in write.reads for w in writers.get(array, ())]):
        if len(group) == 1 and group[0].array not in group[0].reads:
            steps += group
        else:
            steps += _order(group, _dependences(group), 0, ())
    return steps


def _order(
    group: Sequence[Writer], dependences: Sequence[_Dependence], level: int, serial: tuple[Expr, ...]
) -> list[Writer | Recurrence[Writer]]:
    needs: dict[Write, list[Writer]] = {write: [] for write in group}
    live = [d for d in dependences if d.level >= level and d.reader in needs and d.writer in needs]
    for dependence in live:
        needs[dependence.reader].append(dependence.writer)  # type: ignore[arg-type]
    steps: list[Writer | Recurrence[Writer]] = []
    for cycle in components(group, needs.__getitem__):
        first = cycle[0]
        if len(cycle) == 1 and first not in needs[first]:
            steps.append(replace(first, loops=tuple(loop for loop in first.loops if loop not in serial)))
        elif all(len(write.loops) > level and write.loops[level] is first.loops[level] for write in cycle):
            steps += _loop(cycle, [d for d in live if d.reader in cycle and d.writer in cycle], level, serial)
        elif level == 0 and (fused := _fuse(cycle)):
            steps += _order(fused, _dependences(fused), 0, ())
        else:
            names = " and ".join(dict.fromkeys(f"`{write.array.name}`" for write in cycle))
            raise InputError(
                f"The definition of {names} goes round in a circle. An element may use only other elements of the"
                " same or earlier iterations of one loop.",
                first.place,
            )
    return steps


def _loop(
    cycle: Sequence[Writer], dependences: Sequence[_Dependence], level: int, serial: tuple[Expr, ...]
) -> Sequence[Writer | Recurrence[Writer]]:
    variable = cycle[0].loops[level]
    carried = [dependence for dependence in dependences if dependence.level == level]
    for reader, writer, _, on_later in carried:
        if on_later:
            raise InputError(
                f"This reads an element of `{writer.array.name}` that a later iteration defines. Loops run upwards:"
                " for a backward pass, count down with an index such as `T + 1 - t`.",
                reader.place,
            )
    if carried or any(variable.payload in loop.free for write in cycle for loop in write.loops[level + 1 :]):
        return [Recurrence(variable, _order(cycle, dependences, level + 1, (*serial, variable)))]
    return _order(cycle, dependences, level + 1, serial)


def _fuse(cycle: Sequence[Writer]) -> list[Writer] | None:
    """Join separate outer loops that need each other, lined up by the element that each writes."""
    offsets = []
    for write in cycle:
        gaps = [(position - write.loops[0]).number for position in write.target.args] if write.loops else []
        offset = next((gap for gap in gaps if gap is not None), None)
        if offset is None:
            return None
        offsets.append(offset)
    shared = index(max(offset + extent(write.loops[0]) for write, offset in zip(cycle, offsets, strict=True)))
    fused = []
    for write, offset in zip(cycle, offsets, strict=True):
        inside = (shared >= offset) & (shared < write.loops[0].args[0] + offset)
        moved = write.map(partial(substitute, values={write.loops[0]: shared - offset}))
        fused.append(replace(moved, loops=(shared, *moved.loops[1:]), when=inside & moved.when))
    return fused


def _dependences(group: Sequence[Write]) -> list[_Dependence]:
    writers = by_array(group)
    depth = max(len(write.loops) for write in group)
    author = {array: np.full(array.size, -1) for array in writers}
    moment = {array: np.zeros((depth, array.size)) for array in writers}
    for number, write in enumerate(group):
        frame = Frame().instances(write.written_loops, write.when)
        written = frame.offsets(write.target)
        author[write.array][written] = number
        for level, loop in enumerate(write.loops):
            moment[write.array][level, written] = frame.column(loop)
    found = []
    for reader in group:
        reads = occurrences(reader.inputs, lambda e: e.op == "load" and e.payload in writers, reader.loops, reader.when)
        for element, loops, when in reads:
            frame = Frame().instances(loops, when)
            read = frame.offsets(element)
            authors = author[element.payload][read]
            for writer in (group[number] for number in np.unique(authors) if number >= 0):
                tied, level = authors == group.index(writer), 0
                for ours, theirs in zip(reader.loops, writer.loops, strict=False):
                    if ours is not theirs:
                        break
                    lag = frame.column(ours) - moment[element.payload][level, read]
                    if (tied & (lag != 0)).any():
                        found.append(_Dependence(reader, writer, level, bool((tied & (lag < 0)).any())))
                    tied, level = tied & (lag == 0), level + 1
                if tied.any():
                    found.append(_Dependence(reader, writer, level, False))
    return found
