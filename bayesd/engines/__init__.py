"""The samplers, which see a model only as a compiled `Target`."""
