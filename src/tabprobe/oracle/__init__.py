"""What stands between every attack and the model."""
