"""Regression by formula: brms models, lowered to the model language.

The HTTP layer imports `spec`, so neither that module nor this one imports NumPy.
"""
