"""`--memory auto`: the search for the memory scheme with the fewest parameters.

`model/memory.py` defines suffixes, memories and schemes. A memory's *space* is the span of the histories that
end in it, and its parameters grow with that space's rank. Merging two memories saves the parameters of one,
but their joint space may have a higher rank, and other memories may have to merge too, so that a memory and a
step still fix the next memory.

    search      which suffixes to try, in stages that each have a budget of work
    partition   suffixes grouped into memories, and the ways to merge those
    lattice     the spaces, their sums, and the budget

*Siblings* are suffixes that differ only in their first symbol. A suffix that cannot occur always joins its
sibling of highest rank, even in an exhaustive search. Impossible steps count as parameters, by the rank of
the memory that they lead to, so leading them to a smaller memory would lower the count and save nothing real.
"""
