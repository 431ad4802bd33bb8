"""Looking inside a fitted model: its columns, its levels and its steps."""
