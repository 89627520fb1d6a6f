"""Reading POMDPX, the factored XML format of SARSOP: `reader` flattens it into a system."""
