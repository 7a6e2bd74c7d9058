"""A run's folder: its settings, result and weights."""
