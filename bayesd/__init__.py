"""Bayesian posterior computation: a model and data in, a posterior out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesd.settings import Settings

if TYPE_CHECKING:
    from bayesd.fitting import check, fit, restore, warm_up
    from bayesd.posterior import Posterior

__all__ = ["DRAWS_VERSION", "ENGINE_VERSION", "Posterior", "Settings", "check", "fit", "restore", "warm_up"]

ENGINE_VERSION = "2"  # Part of a fit's id. It goes up when the same request should no longer get the cached answer.
DRAWS_VERSION = "1"  # It goes up when the rows of stored draws no longer mean what they did.


def __getattr__(name: str) -> Any:
    """The numerical libraries load on first use, so that a process that only serves HTTP starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'bayesd' has no attribute {name!r}")
    return getattr(import_module("bayesd.fitting"), name)
