"""The routes by which a query reaches a model, one to a folder."""
