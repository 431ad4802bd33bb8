"""The compiled engine for tree ensembles."""
