"""Requests and results as plain records. The HTTP layer imports them, so they import no NumPy."""
