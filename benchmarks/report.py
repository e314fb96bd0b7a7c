"""Markdown for a benchmark's results and for the machine that gave them."""

import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

VECTOR_UNITS = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}


def progress(message: str) -> None:
    """Standard output is kept for the results."""
    print(message, file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the others right."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def pin_to_one_core() -> None:
    """Hold this process, and all that it starts, to one core where the system can."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    features = facts.get("flags", facts.get("Features", "")).split()
    processor = [facts.get("model name") or platform.processor() or platform.machine()]
    if "cpu family" in facts:  # Virtual machines often give only a brand as the name.
        processor.append(f"family {facts['cpu family']} model {facts['model']}")
    processor += [name for feature, name in VECTOR_UNITS.items() if feature in features][:1]
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (
        f"Hardware: {', '.join(processor)}; {usable} of {os.cpu_count()} cores; "
        f"{platform.system()}, Python {platform.python_version()}."
    )
