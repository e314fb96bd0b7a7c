"""Finding a peak of a density, and the normal distribution that its curvature implies."""
