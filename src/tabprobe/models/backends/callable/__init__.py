"""Any model that can be called on a DataFrame."""
