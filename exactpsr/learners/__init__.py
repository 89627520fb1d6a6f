"""Learners. They see only samples or an oracle, never the model that made them."""
