"""Numbers as people write them: with either decimal mark, and with or without groups of thousands."""

import re

import pyarrow as pa
import pyarrow.compute as pc

OTHER_MARK = {".": ",", ",": "."}
SPACERS = " \u00a0\u202f\u2009'’"
PROBE = 64  # Cells to try before a whole column, since failing on every cell is slow.


def _pattern(mark: str) -> str:
    group = f"[{OTHER_MARK[mark]}]"
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:[{SPACERS}][0-9]{{3}})+)"
    lakhs = f"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    digits = f"(?:[0-9]+|{grouped}|{lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return f"[-+−]?(?:(?:{digits})(?:[eE][-+−]?[0-9]+)?|(?i:inf|infinity))"


PATTERNS = {mark: _pattern(mark) for mark in OTHER_MARK}
NUMBER = "(?:" + "|".join(PATTERNS.values()) + ")"
_SIGN = "[ \u00a0\u202f]?[%$€£¥₹][ \u00a0\u202f]?"
DECORATED = rf"[-+−]?{_SIGN}{NUMBER}|{NUMBER}(?:{_SIGN}|-)|\((?:{_SIGN})?{NUMBER}\)|[<>≤≥–]=? ?{NUMBER}"


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell) is not None


def matches(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return all(pc.all(matches(part, pattern), min_count=0).as_py() for part in (cells[:PROBE], cells))


def parse_plain(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The values, if all are written as a program would write them."""
    try:
        cells[:PROBE].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def parse(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    """The values, if all are numbers with this decimal mark."""
    if not all_match(cells, PATTERNS[mark]):
        return None
    cells = pc.replace_substring(cells, OTHER_MARK[mark], "")
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    if (values := parse_plain(cells)) is not None:
        return values
    return pc.replace_substring_regex(pc.replace_substring(cells, "−", "-"), f"[{SPACERS}]", "").cast(pa.float64())
