"""Exact and modular linear algebra. Nothing here knows of POMDPs.

- A *closure* is the least space that holds some seed vectors and that every operator maps into itself. Random
  vectors screen each level's candidates, and only survivors are formed. In a large model they also show which
  candidates are multiples of earlier ones, as those that differ in the order of their steps often are.
- A *path* is the index of a seed followed by letters, which name operators. A *node* is its place in a
  `PathTree`.
- A *span* is a space modulo the prime, with the sequences that span it. A *subspace* is an exact space, as an
  echelon basis. Elimination sets aside the few vectors that touch many blocks, such as that of the empty
  test, so that they do not tie the blocks together.
- *Lifting* recovers exact numbers from residues. Reduced bases are mostly 0 and ±1, and Chinese remainders or
  FLINT's exact elimination give the rest. With parameters, the search runs at a random point, and bases are
  lifted to rational functions.
- A *minor* is a square matrix of histories against tests. If it is invertible, its size is a lower bound on
  the rank.
"""
