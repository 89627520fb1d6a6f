"""Exact and modular linear algebra. Nothing here knows of POMDPs.

The main job is to find a *closure*: the least space that holds some *seed* vectors and that every operator
maps into itself. The span of all tests' outcome vectors is one. Exact numbers grow too long for that search,
so it runs modulo a prime, with any parameters at a random point. Only the resulting basis is *lifted* to
exact numbers.

- A *letter* is the number of an operator. A *path* is the index of a seed followed by letters, and stands for
  that seed times those operators. A *node* is a path's number in a `PathTree`.
- A `Span` is a space modulo the prime, with the paths that span it. A `Subspace` is an exact space.

    modulo a prime    modular, matrices, elimination, echelon
    the search        operators, paths, extensions, closure, lifting
    exact numbers     sparse, exact, exact_elimination, linear_systems, number_field
    parameters        functions, interpolation, conditions, symbolic
    floats            intervals, balls, pivoting
"""
