"""Fits of programs, whether users wrote them or a formula, a template or a system did."""
