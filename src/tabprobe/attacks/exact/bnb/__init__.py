"""Branch and bound for tree ensembles, on a Lagrangian relaxation."""
