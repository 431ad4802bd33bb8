"""The proven minimum for tree ensembles, by mixed-integer programming."""
