"""Policies, the files that solvers write them in, and their values."""
