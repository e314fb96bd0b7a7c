"""Specialist models, each with mathematics of its own. `system.py` says how one becomes an ordinary fit."""
