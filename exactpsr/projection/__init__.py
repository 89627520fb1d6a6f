"""Projection equations and core sets: parsing claims, solving, and the search for few terms."""
