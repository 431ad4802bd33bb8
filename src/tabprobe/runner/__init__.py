"""Running one search per row, and what each leaves behind."""
