"""Draws as files, written a piece at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, get_args

from bayesd.errors import InputError
from bayesd.progress import Monitor, unwatched

if TYPE_CHECKING:
    from bayesd.posterior import Posterior

Format = Literal["json", "csv", "parquet", "netcdf"]
MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "netcdf": "application/x-netcdf",
}
SUFFIXES: dict[str, Format] = {".json": "json", ".csv": "csv", ".parquet": "parquet", ".nc": "netcdf"}
BYTES_PER_VALUE = {"json": 20, "csv": 20, "parquet": 8, "netcdf": 8}  # Text has 17 digits, a sign, a point and a comma.


def export(
    posterior: "Posterior", format: Format, vars: Sequence[str] | None = None, monitor: Monitor = unwatched
) -> Iterator[bytes]:
    """The HTTP layer imports this module, so each writer loads when it is first used."""
    if format not in get_args(Format):
        raise InputError(f"Draws come as {', '.join(get_args(Format))}, not `{format}`.", field="format")
    if format == "netcdf":
        from bayesd.exports import netcdf

        return netcdf.pieces(posterior, vars, monitor)
    if format == "parquet":
        from bayesd.exports import parquet

        return parquet.pieces(*posterior.draws(vars))
    from bayesd.exports import text

    return text.WRITERS[format](*posterior.draws(vars))
