"""Labelled images: where they come from, and how they are split. Only numpy arrays leave this package."""
