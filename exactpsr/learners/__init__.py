"""Learners. They see only samples or an oracle, never the model that made them.

- `default` learns from a log. It fits hidden states (`hidden`, `fitting`), searches for their number
  (`search`, `proposals`, `pruning`), and then estimates ranks and core tests (`ranks`).
- `discovery` is the algorithm of the memory-PSR paper. It asks for tables of predictions, which an oracle
  gives exactly and `sampling` estimates.
"""
