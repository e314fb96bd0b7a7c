"""Pictures of a fit, as SVG or PNG."""

from bayesd.plots.catalogue import kinds, plot

__all__ = ["kinds", "plot"]
