"""Training, tuning and saving the built-in models."""
