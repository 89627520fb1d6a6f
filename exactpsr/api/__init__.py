"""The public classes and functions, one file for each command. They own saving, building and display.

The lower layers pass plain dataclasses, such as `LinearSystem` and `AnalysisResult`. Here their fields are
copied into public subclasses, `System` and `Analysis`. Beside a SymPy value, such as `value`, a `raw_value`
holds python-flint's number, so that reports need no SymPy. SymPy, SciPy and Rich are slow to import, so the
code that a small analysis runs imports them only where needed.

`exactpsr/__init__.pyi` lists the public names. The manual leaves out members whose name begins with `raw_`,
or whose docstring says that they are in "the engine's own" form. A command calls one function from here, and
prints its result's `to_text` or `to_record`. A new kind of output file needs a `FileKind` in
`formats/files.py`, which tells the kinds apart by how they begin.
"""
