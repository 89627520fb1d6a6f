"""Exact and modular linear algebra. Nothing here knows of POMDPs."""
