"""Is a candidate the same process as a model? Exactly, or to within a proved distance.

`comparison` is the entry. It passes an exact question to `equivalence`, and any other to `distance`, which
takes guesses from `search/` and proves what it can of each in `bounds/`. `judgements` has the records
that they all share.
"""
