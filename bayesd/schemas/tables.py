"""How to read a table, and what was read."""

import codecs
import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from bayesd.schemas.results import Result

Format = Literal["csv", "tsv", "json", "jsonl", "parquet", "xlsx"]
ColumnType = Literal["number", "boolean", "text"]

# Python also has codecs that are not character sets, such as punycode and zlib.
CHARACTER_SETS = re.compile(r"ascii|utf-(8|16|32)|cp\d|iso8859|mac-|shift_jis|gb|big5|euc|koi8|tis")


class TableOptions(BaseModel):
    """What a file cannot say about itself. Most files need none of these."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Format | None = Field(default=None, description="By default, told from the content.")
    encoding: str = Field(default="utf-8", description="Of a text file. Never guessed.", examples=["cp1252", "utf-16"])
    delimiter: Literal[",", ";", "|", "\t", " ", "comma", "semicolon", "pipe", "tab", "space"] | None = Field(
        default=None, description="What separates cells. By default, told from the first lines."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark. By default, told from the numbers."
    )
    sheet: str | None = Field(default=None, description="The name of the sheet to read, if a workbook has several.")
    header_row: int | None = Field(
        default=None,
        ge=0,
        le=1000,
        description="The line of the column names, from 1. With 0, columns are `V1`, `V2`, ...",
    )
    last_row: int | None = Field(
        default=None, ge=1, description="The last line to read, to leave out totals and footnotes."
    )
    text: list[str] = Field(default=[], description="Columns to keep as text, whatever they look like.")
    missing: list[str] = Field(default=[], description="More ways to write a missing value.", examples=[["-999", "?"]])

    @field_validator("encoding")
    @classmethod
    def _character_set(cls, name: str) -> str:
        try:
            known = codecs.lookup(name).name
        except LookupError:
            known = ""
        if not CHARACTER_SETS.match(known):
            raise ValueError("must be a character set, such as utf-8, utf-16 or cp1252")
        return known


class ColumnInfo(Result):
    name: str
    type: ColumnType = Field(description="A model sees a boolean as 1 or 0.")
    missing: int = Field(description="How many values are missing.")
    shape: list[int] = Field(description="`[rows]`, except for the scalars and arrays of a JSON object.")


class TableInfo(Result):
    rows: int
    columns: list[ColumnInfo]
    notes: list[str] = Field(description="Whatever was skipped or decided while reading, in plain sentences.")
