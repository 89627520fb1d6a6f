"""The code that has to be right for a bound on a distance. proofs/float-bounds.md has the proofs."""
