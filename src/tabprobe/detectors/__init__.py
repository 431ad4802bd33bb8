"""Anomaly scores, which tell whether monitoring would notice adversarial rows."""
