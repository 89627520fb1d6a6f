"""Ranks, core tests, memories, landmarks, schemes and rewards."""
