"""Searches for the closest valid row that a model gets wrong."""
