"""One model over many data sets."""

from bayesd.batches.items import Batch, Fitted

__all__ = ["Batch", "Fitted"]
