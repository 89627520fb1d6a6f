"""Cassandra's .POMDP format, which docs/reference/models.md describes.

A file is a list of *statements*, each of which begins with a keyword and a colon. A *declaration* such as
`states: a b` names things. The others set cells of the tables T, O and R: in `T: go : a  0.5 0.5`, the words
`go` and `a` are *references* to an action and a state, and the numbers fill the row that those leave open.

Reading passes through these modules:

    tokens        cuts the text into words, and those into statements
    preamble      reads the declarations
    start         reads the start
    statements    finds the cells that each T, O, OO and R statement sets
    numbers       reads the numbers
    tables        pairs the numbers with their cells, as rules
    reader        does those in turn, and makes the system

`writer` writes a file. For solvers, it first restates the model with `solver_task` and `solver_form`, and
spells its numbers with `decimals`. Comments in such a file let the reader undo the first and the last.
"""
