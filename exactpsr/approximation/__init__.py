"""The spectrum of a model, its rank within rounding, and smaller models with proved error."""
