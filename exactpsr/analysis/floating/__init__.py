"""Is a floating-point model the same process as an exact one? proofs/float-bounds.md has the proofs.

Only `balls`, `linear`, `upper`, `lower` and `dyadic` have to be right. The other modules search in plain
floating point, and a bad guess there costs a verdict of "undecided", never a wrong one.
"""

from exactpsr.analysis.floating.verifying import FloatVerdict, verify_float

__all__ = ["FloatVerdict", "verify_float"]
