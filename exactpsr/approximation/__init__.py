"""The spectrum of a model, its rank within rounding, and smaller models with proved error.

| Job | Modules, from the entry downwards |
|---|---|
| rank within rounding | `analysis`, `rounding`, `reduction`, `outcome_search`, `mixtures`, `exact_model` |
| a rank that survives the rounding | `lower_bound` |
| equations that nearly hold | `verdicts`, `rounded_claims`, `near_equations`, `history_bounds` |
| core tests that suit floats | `core_choice`, `stable_core`, `sequences` |
| singular values, and smaller models | `spectrum`, `factors`, `truncation` |

All but the last work on a `float_pomdp`, which needs no SciPy for a small model.
"""
