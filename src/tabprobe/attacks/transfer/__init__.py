"""One-query attacks, crafted on models that the attacker trains."""
