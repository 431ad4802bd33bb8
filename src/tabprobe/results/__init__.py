"""From an attack's rows to checked results and metrics."""
