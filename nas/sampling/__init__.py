"""Choosing the next architecture to train."""
