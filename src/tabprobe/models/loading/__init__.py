"""Reading a model that was made elsewhere, and working out how to call it."""
