"""Predictions and queries: a fitted program, run again on the same draws with new data or new expressions."""

from bayesd.prediction.answers import predict, query

__all__ = ["predict", "query"]
