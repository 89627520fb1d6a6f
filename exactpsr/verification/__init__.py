"""Is a candidate the same process as a model? Exactly, or to within a proved distance."""
