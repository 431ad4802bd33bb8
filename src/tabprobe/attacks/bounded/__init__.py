"""Attacks that look for an evasion within `epsilon`, as TabularBench does."""
