"""The code that has to be right for a claim about a rounded model. proofs/rounding.md has the proofs."""
