"""What a rounded model means: the ranks, core tests, landmarks and equations that survive its rounding."""
