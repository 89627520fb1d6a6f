"""Logs of episodes, from files (`files`) and from Python objects (`objects`).

A table with one step on each row goes through four stages:

1. `columns` decides from the headings which column holds what;
2. `rows` turns the cells into numbers, with `labels` to number the names of actions and observations;
3. `boundaries` puts the rows in order, and finds where episodes begin;
4. `tables` pairs each action with the observation that followed it.

`sequences` reads the other form, with a whole episode on each line. docs/reference/logs.md lists what is
accepted. Input that could be read in two ways is refused, with the option that settles it.
"""
