"""Dynamic conditional correlations between GARCH series (Engle 2002; Cappiello, Engle and Sheppard 2006)."""

from bayesd.systems.dcc.likelihood import precompile
from bayesd.systems.dcc.system import DccSystem as build

__all__ = ["build", "precompile"]
