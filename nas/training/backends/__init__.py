"""Faster ways to run the same training step."""
