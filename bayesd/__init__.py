"""Bayesian posterior computation: a model and data in, a posterior out."""
