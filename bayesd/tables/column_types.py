"""Cells -> numbers, booleans or text. Whatever could be read in two ways is noted or refused."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesd.arrays import Floats
from bayesd.errors import InputError
from bayesd.schemas.tables import TableOptions
from bayesd.tables import numbers
from bayesd.tables.cells import INVISIBLE, Cells, quoted
from bayesd.tables.table import Column

MISSING = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"]
# Among labels these may well be labels. A dash or "None" is not here, since it may mean zero.
MISSING_NUMBERS = [*MISSING, "na", "n.a.", "NAN", "Null", "."]
SHEET_ERRORS = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|#+)"
CODE = r"0[0-9].*|[0-9]+E[0-9]+"  # Such as 01.5 or 2E3. A program would write 1.5 and 2E+03.
EXACT_INTEGERS = 2.0**53
COMPARED_LABELS = 10_000
NO_TEXT = pa.scalar(None, pa.string())


@dataclass
class ColumnReader:
    """Reads one column. Its numbers may have to wait for the others to show which the decimal mark is."""

    name: str
    position: int
    cells: pa.ChunkedArray
    source: Cells
    options: TableOptions
    notes: list[str] = field(default_factory=list)
    readings: dict[str, pa.ChunkedArray] = field(default_factory=dict)  # The numbers, by decimal mark.
    plain: bool = False  # Whether the cells are numbers as a program writes them.
    settled: Column | None = None

    def read(self) -> None:
        keep = self.name in self.options.text
        if pa.types.is_floating(self.cells.type):
            if not keep:
                self.settled = self._numbers(self.cells.to_numpy())
                return
            self.cells = pc.if_else(pc.is_nan(self.cells), NO_TEXT, self.cells.cast(pa.string()))
        if self.position in self.source.labels:
            self.settled = self._declared_labels(keep)
            return
        if keep:
            self.settled = _text(_without(self._trimmed(), self.options.missing))
            return
        written = self.cells = _without(self.cells, self.options.missing)
        plain = numbers.parse_plain(self.cells)
        if plain is None:
            written = _without(self._trimmed(), self.options.missing)
            self.cells = _without(written, MISSING_NUMBERS)
            plain = numbers.parse_plain(self.cells)
            if written.null_count < self.cells.null_count == len(self.cells):
                self.notes.append(f"`{self.name}` has only missing values. Set `text={self.name}` if they are labels.")
        self._try_marks(plain)
        if not self.readings:
            self.settled = self._not_numbers(written)

    def sure_mark(self) -> str | None:
        if len(self.readings) != 1:
            return None
        mark = min(self.readings)
        # True numbers say nothing of how their owner types one, but a comma among them was typed.
        return mark if self._has("," if self.position in self.source.fractions else mark) else None

    def finish(self, marks: set[str]) -> Column:
        """`marks` are the decimal marks that the columns leave no doubt about."""
        if self.settled is not None:
            return self.settled
        values = self.readings[self._choose_mark(marks)]
        array = values.to_numpy()
        if identifiers := self._identifiers(array):
            return identifiers
        self._note_if_codes(values)
        return self._numbers(array)

    def _try_marks(self, plain: pa.ChunkedArray | None) -> None:
        self.plain, decimal = plain is not None, self.options.decimal
        if decimal is None and self.position in self.source.fractions:
            if plain is None:
                self._check_typed_commas()
            decimal = "."
        elif decimal is None and plain is not None and not self._has("."):
            decimal = "."
        for mark in decimal or ".,":
            values = plain if mark == "." and plain is not None else numbers.parse(self.cells, mark)
            if values is not None and not any(values.equals(other) for other in self.readings.values()):
                self.readings[mark] = values

    def _check_typed_commas(self) -> None:
        """Among true numbers, which are spelt with a point, text such as 1,5 or 1,234 has nothing to go by."""
        has_comma = pc.match_substring(self.cells, ",")
        typed = self.cells.filter(has_comma)
        if self._all(typed, numbers.PATTERNS[","]):
            raise InputError(
                f"{self._cite(_first(has_comma))} as text, among true numbers."
                " Set `decimal=,` if its comma is the decimal mark, or `decimal=.` if it groups thousands.",
                field="decimal",
            )

    def _choose_mark(self, marks: set[str]) -> str:
        if len(self.readings) == 1:
            return min(self.readings)
        # A plain 1.234 is in doubt only where semicolons or other columns hint at decimal commas.
        if marks == {"."} or (not marks and self.plain and self.source.delimiter != ";"):
            return "."
        if marks == {","} and not (self.plain and self.source.delimiter == ","):
            return ","
        row = _first(pc.not_equal(self.readings["."], self.readings[","]))
        point, comma = (self.readings[mark][row].as_py() for mark in ".,")
        raise InputError(
            f"{self._cite(row)}, which may be {point:.15g} or {comma:.15g}."
            " Set `decimal=.` for the first or `decimal=,` for the second.",
            field="decimal",
        )

    def _has(self, mark: str) -> bool:
        parts = (self.cells[: numbers.PROBE], self.cells)
        return any(pc.any(pc.match_substring(part, mark)).as_py() for part in parts)

    def _trimmed(self) -> pa.ChunkedArray:
        return _without(pc.utf8_trim_whitespace(self.cells), [""])

    def _declared_labels(self, keep: bool) -> Column:
        self.cells = _without(self.cells, self.options.missing)
        if keep:
            return _text(self.cells)
        if (row := pc.index(self.cells, "").as_py()) >= 0:
            self.notes.append(f"{self._cite(row)}, which is read as missing. Set `text={self.name}` to keep it.")
            self.cells = _without(self.cells, [""])
        if self._all(self.cells, numbers.NUMBER):
            self.notes.append(
                f"`{self.name}` looks like numbers, but the file has it as text, and so it stays: a model takes"
                " it for labels. If it holds quantities, write them as numbers, or send the table as CSV."
            )
        return self._labels(self.cells)

    def _labels(self, cells: pa.ChunkedArray) -> Column:
        column = _text(cells)
        labels = column.values.dictionary[:COMPARED_LABELS].to_pylist()
        first_spelling: dict[str, str] = {}
        for label in labels:
            look = "".join(label.translate(INVISIBLE).casefold().split())
            if (first := first_spelling.setdefault(look, label)) != label:
                self.notes.append(f"`{self.name}` has both {quoted(first)} and {quoted(label)}, as different labels.")
                break
        return column

    def _note_if_codes(self, values: pa.ChunkedArray) -> None:
        """Signs that the numbers are labels, such as sections 1.1 and 1.10, which are now the same."""
        cells, values = self.cells[:COMPARED_LABELS], values[:COMPARED_LABELS]
        fix = f"Set `text={self.name}` if it holds labels."
        if pc.count_distinct(cells).as_py() > pc.count_distinct(values).as_py():
            spellings: dict[float, str] = {}
            for cell, value in zip(cells.to_pylist(), values.to_pylist(), strict=True):
                if value and (first := spellings.setdefault(value, cell)) != cell:
                    self.notes.append(f"`{self.name}` has {quoted(first)} and {quoted(cell)}, as one number. {fix}")
                    return
        if (row := _first(numbers.matches(cells, CODE))) >= 0:
            self.notes.append(f"{self._cite(row)}, which is read as {values[row].as_py():.15g}. {fix}")
        elif self.position in self.source.worded:
            self.notes.append(f"`{self.name}` has numbers stored as text, which are read as numbers. {fix}")

    def _numbers(self, array: Floats) -> Column:
        codes = [float(word.replace(",", ".")) for word in self.options.missing if _is_code(word)]
        absent = np.isnan(array) | np.isin(array, codes)
        if (infinite := np.isinf(array) & ~absent).any():
            self.notes.append(f"{self._cite(int(infinite.argmax()))}, which is read as infinite.")
        return Column("number", pa.array(array, mask=absent if absent.any() else None))

    def _identifiers(self, array: Floats) -> Column | None:
        """Whole numbers that would not survive as numbers."""
        if any((np.floor(part) < part).any() for part in (array[: numbers.PROBE], array)):
            return None
        padded = pc.and_(pc.starts_with(self.cells, "0"), pc.greater(pc.binary_length(self.cells), 1))
        suspects = pc.or_(padded, pa.array(np.abs(array) >= EXACT_INTEGERS))
        if not pc.any(suspects).as_py() or not numbers.all_match(self.cells, "[-+]?[0-9]+"):
            return None
        row = _first(suspects)
        loss = "its leading zero" if padded[row].as_py() else "digits"
        self.notes.append(f"{self._cite(row)}, which would lose {loss} as a number, so the column is kept as text.")
        return _text(self.cells)

    def _not_numbers(self, written: pa.ChunkedArray) -> Column:
        if self._all(self.cells, "(?i:true|false)"):
            return Column("boolean", pc.equal(pc.utf8_lower(self.cells), "true").cast(pa.float64()).combine_chunks())
        numeric = numbers.matches(self.cells, f"{numbers.NUMBER}|{numbers.DECORATED}|{SHEET_ERRORS}")
        count = pc.sum(numeric, min_count=0).as_py()
        is_codes = count and pc.any(numbers.matches(self.cells, "0[0-9]+")).as_py()  # Such as 007, 120 and A12.
        if 2 * count >= len(self.cells) - self.cells.null_count and not is_codes:
            raise self._mixture()
        if count:
            self.notes.append(f"{self._cite(_first(numeric))}, but the column holds labels, so it is text.")
        labels = _without(written, MISSING)
        if labels.null_count > written.null_count:
            row = _first(pc.and_(labels.is_null(), written.is_valid()))
            self.cells = written
            if self._all(written, "[A-Z]{2}"):
                self.notes.append(
                    f"{self._cite(row)}, which is kept as a code like the others. Set `missing=NA` if it is a gap."
                )
                return _text(written)
            self.notes.append(f"{self._cite(row)}, which is read as missing. Set `text={self.name}` to keep it.")
        return self._labels(labels)

    def _mixture(self) -> InputError:
        fits = {mark: numbers.matches(self.cells, numbers.PATTERNS[mark]) for mark in self.options.decimal or ".,"}
        mark = max(fits, key=lambda mark: pc.sum(fits[mark], min_count=0).as_py())
        row = _first(pc.invert(fits[mark]))
        cell = self.cells[row].as_py()
        if numbers.is_number(cell):
            fault = f"but the column's decimal mark is {mark!r}. Write all its numbers the same way"
        elif self._all(self.cells[row : row + 1], numbers.DECORATED):
            fault = "which is not a plain number. Write it without signs such as %, $, <, – or brackets"
        elif cell.strip() == self.name:
            fault = "which repeats the header. Remove that row"
        else:
            fault = f"among numbers. Correct it, set `missing={cell[:60]}` if it is a missing value"
            if row == 0:
                fault += ", remove the row if it holds units, set `header_row` if it holds the column names"
            elif row >= len(self.cells) - 5:
                fault += ", set `last_row` if the table ends above it"
        return InputError(f"{self._cite(row)}, {fault}, or set `text={self.name}` to keep the column as text.")

    def _cite(self, row: int) -> str:
        return f"On {self.source.where(row)}, `{self.name}` has {quoted(self.cells[row].as_py())}"

    @staticmethod
    def _all(cells: pa.ChunkedArray, pattern: str) -> bool:
        return cells.null_count < len(cells) and numbers.all_match(cells, pattern)


def _is_code(word: str) -> bool:
    """A number that stands for a missing value, however many decimals the file gives it."""
    return word.isascii() and word.removeprefix("-").replace(",", ".").replace(".", "", 1).isdigit()


def _without(cells: pa.ChunkedArray, words: list[str]) -> pa.ChunkedArray:
    if not words:
        return cells
    found = pc.is_in(cells, pa.array(words, pa.string()))
    return pc.if_else(found, NO_TEXT, cells) if pc.any(found).as_py() else cells


def _text(cells: pa.ChunkedArray) -> Column:
    encoded = cells.combine_chunks().dictionary_encode()
    if not pc.all(pc.string_is_ascii(encoded.dictionary), min_count=0).as_py():
        # Labels that look the same are the same, however an accent or a space was typed.
        labels = pc.replace_substring(pc.utf8_normalize(encoded.dictionary, "NFC"), "\u00a0", " ")
        encoded = labels.take(encoded.indices).dictionary_encode()
    return Column("text", encoded)


def _first(flags: pa.ChunkedArray) -> int:
    return int(pc.index(flags, True).as_py())
