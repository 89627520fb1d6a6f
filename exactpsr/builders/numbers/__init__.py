"""How typed numbers, floats and expressions become exact scalars."""
