"""How many of the last symbols must be remembered for the rest of the history not to matter.

A window of length L *suffices* if every suffix of L symbols that can occur is a landmark. `settling` finds
the shortest such length, `loops` finds why there is none, and `shortest` has either answer certified.
"""
