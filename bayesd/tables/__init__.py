"""Files -> tables of data. Arrow and the other readers load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesd.tables.reading import read_table
    from bayesd.tables.table import Table

__all__ = ["Table", "read_table"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bayesd.tables' has no attribute {name!r}")
    return getattr(import_module("bayesd.tables.reading"), name)
