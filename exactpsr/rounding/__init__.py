"""What a rounded model means: the ranks, core tests, landmarks and equations that survive its rounding.

A quantity *survives* if it is well clear of zero for every model within the precision. A *reduced model* is
an exact one, of lower rank, that the rounded one was probably meant to be. `bounds/` must be right, and
`search/` only proposes. Commands enter through `analysis`.

Where the whole rank stays, a reduced model is used only if a memory of length 1 or 2 loses a quarter of its
rank or more, as a new landmark does. A model with negative entries gets no reduced model, only the range of
its rank. It counts as rounded even if its floats are written in full.

The search compares only the beliefs after one step, so the rank stays as written if its fall shows only in
longer histories. An example is two like machines that always start alike, whose symmetry rounding has broken.
The rank also stays as written if a part of a six-place model is entered with the probability 1e-8: the lower
bound cannot see that part, and so cannot confirm the reduced model's rank.
"""
