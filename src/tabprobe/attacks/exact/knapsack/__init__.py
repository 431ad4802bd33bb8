"""Linear models, whose minimum is a knapsack problem over their scorecard."""
