"""Reading PRISM programs and DRN files: Storm builds them in `storm`, and `reader` makes the system."""
