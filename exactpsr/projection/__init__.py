"""Projection equations, which give one test's prediction as a combination of others', and core sets.

- `equations` solves for them, `sparse_search` finds short ones, and `update_rule` arranges them by step.
- `parsing` reads a user's equations, `typed_claims` reduces them to linear ones, and `claims` proves or
  refutes those, and lists of core tests.
- `scope` says which histories any of these is about.
"""
