"""Linear classifiers, compiled."""
