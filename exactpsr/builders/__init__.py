"""How numbers are read, and systems built from arrays, step functions and geometry."""
