"""PRISM programs, and files in Storm's DRN format.

A program means what PRISM's manual says, in exact numbers, and the model checker Storm explores its states.
Storm reads some expressions otherwise and computes guards in doubles, so it never sees the user's text.
A program passes through these modules in turn:

    syntax        parses the text
    program       expands constants, formulas and renamed modules
    translation   writes a program that leaves Storm no room to differ
    building      has Storm build that, checks its work, and adds the rewards and the observations
    tables        copies Storm's model into arrays
    reader        makes a system of the arrays

`expressions` says what each operator means, and `evaluation` applies it in many states at once. A DRN file
needs only `drn` in place of the first four. All but `reader` run in a child process, which `process` starts.

The terms are PRISM's:

- A *module* has variables and commands. A *state* is a value for every variable.
- A *command* is `[action] guard -> branch + branch;`, and a *branch* is `probability : assignments`.
- Modules *synchronise* on an action that they share: each must have a command for it whose guard holds, and
  those commands are *taken* together, with their probabilities multiplied.
- A *choice* is one way to act in one state: one command, or one from each module that synchronises.
- A *parameter* is a constant of type double that has no value.
"""
