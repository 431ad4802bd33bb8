"""Torch networks, which also give gradients."""
