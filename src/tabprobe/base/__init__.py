"""Plumbing that every step uses."""
