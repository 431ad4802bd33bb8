"""A label-only attack made for tables."""
