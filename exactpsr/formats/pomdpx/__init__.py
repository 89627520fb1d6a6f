"""Reading POMDPX, the factored XML format of SARSOP: `reader` makes the flat system."""
