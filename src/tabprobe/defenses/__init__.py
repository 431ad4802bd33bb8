"""Hardened and guarded models."""
