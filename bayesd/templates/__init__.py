"""Ready-made models. Each is a file in the model language, with options that say which columns it reads."""

from typing import TYPE_CHECKING, Any

from bayesd.templates.listing import TemplateDescription, catalogue, read_options

if TYPE_CHECKING:
    from bayesd.language.data import Data
    from bayesd.templates.source import TemplateSource

__all__ = ["TemplateDescription", "catalogue", "lower", "read_options"]


def lower(name: str, options: dict[str, Any] | None, data: "Data") -> "TemplateSource":
    """The program and data that a template stands for."""
    from bayesd.templates import lowering  # Listing the templates needs no NumPy.

    return lowering.lower(name, read_options(name, options), data)
