"""Whether priors and posteriors have finite mass."""
