"""PRISM and DRN files: Storm builds them in another `process`, and `reader` makes the system."""
