"""The spectrum of a model, smaller models with a proved error, and well-conditioned core tests."""
