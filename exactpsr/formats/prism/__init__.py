"""PRISM programs and DRN files.

A program means what PRISM's manual says, in exact numbers, and Storm explores its states. Storm reads some
expressions otherwise and computes guards in doubles, so it never sees the user's text:

    syntax        parses the text
    program       expands constants, formulas and renamed modules
    translation   writes a program that leaves Storm no room to differ
    building      has Storm build that, checks it, and adds the rewards and the observations
    expressions   says what each operator means, and `evaluation` applies it in many states at once

`drn` hands Storm a DRN file. Either runs in another `process`, and `reader` makes a system of its `tables`.
"""
