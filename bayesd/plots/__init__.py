"""Pictures of a fit, as SVG or PNG."""

from bayesd.plots.catalogue import plot, precompile

__all__ = ["plot", "precompile"]
