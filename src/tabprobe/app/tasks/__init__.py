"""One module per `task=`, each with a `run` function."""
