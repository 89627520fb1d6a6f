"""The simulator and the oracle, and the learners run against the exact engine."""
