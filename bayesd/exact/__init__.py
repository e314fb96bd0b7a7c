"""Posteriors that need no sampler: conjugate models, finite parameter spaces and priors with known arguments."""
