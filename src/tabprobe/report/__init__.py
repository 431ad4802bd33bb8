"""Results for people: plots, pages and tables."""
