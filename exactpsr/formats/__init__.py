"""Model files and logs, in and out.

`table` tells a file's format, and hands its `source` to a reader: `cassandra`, `pomdpx`, `prism`,
`exact_json` or `npz`. `files` opens every file, `bundled` finds the models that come with exactpsr, and
`logs` reads logs.

Readers hold a number as a *code*, which is its place in a table of the model's distinct numbers. They pass
each row of probabilities to a `RowPolicy`, which decides what its decimals stand for and checks its sum.
"""
