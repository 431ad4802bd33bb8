"""An earlier run as a baseline: its rows attacked again, and the two compared row for row."""
