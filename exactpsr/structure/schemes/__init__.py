"""The search for the memory scheme with the fewest parameters."""
