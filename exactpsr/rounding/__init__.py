"""What a rounded model means: the ranks, core tests, landmarks and equations that survive its rounding.

A quantity *survives* if it is well clear of zero for every model within the precision. `bounds/` must be
right, and `search/` only proposes.

Where the whole rank stays, a reduced model is used only if a memory of length 1 or 2 loses a quarter of its
rank or more, as a new landmark does. A signed model with full-length floats is rounded too, but gets only the
range of its rank.

Only beliefs after one step are compared. Two like machines that always start alike have a low rank only
because all their histories are symmetric. If rounding breaks that, the rank stays as written. So it does if a
part of a six-place model is entered with the probability 1e-8, since the lower bound cannot see that part.
"""
