"""Ranks, core tests, memories, equations, rewards and verification."""
