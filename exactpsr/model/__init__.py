"""Systems, their sequences and memory schemes, and memory-PSRs.

Start with `system`, which holds every exact model, and `alphabet`, which defines letters and words. `memory`
and `psr` define memory-PSRs. docs/reference/glossary.md has the terms that users see. The code adds these:

- An *arrival* is where an action leads before anything is observed. In an ordinary POMDP it is the new state.
- *Forward* is a history's row times a step's matrix, and *backward* is that matrix times a test's column.
- A *scope* is the histories that a claim is about: from the start or any state, with any memory or one.
"""
