"""Summaries, diagnostics and evidence, computed from draws."""
