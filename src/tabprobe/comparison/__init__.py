"""Tables, tests and figures over many finished runs."""
