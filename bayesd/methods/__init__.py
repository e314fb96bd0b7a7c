"""The ways to fit a model, and the choice among them. Each takes a `Job` and gives an `Outcome`."""
