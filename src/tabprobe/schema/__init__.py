"""The threat model: what a row may become, and what that costs."""
