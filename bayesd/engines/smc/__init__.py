"""Sequential Monte Carlo: by tempering where there is a density, and by a shrinking tolerance where there is none."""
