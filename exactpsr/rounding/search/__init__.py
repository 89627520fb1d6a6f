"""Searches in plain floating point. They only propose: what is claimed is proved elsewhere."""
