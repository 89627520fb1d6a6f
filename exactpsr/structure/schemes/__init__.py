"""The search for the memory scheme with the fewest parameters.

It merges last observations, and then last steps, first greedily and then by branch and bound. Then it looks
further back, one symbol at a time, wherever the rank is still above 1, and merges greedily.

A suffix that cannot occur joins its sibling of highest rank. Sending it to a memory of its own, or to the
cheapest one, would lower the count of an unchanged model. An exhaustive search keeps to that rule too.
"""
