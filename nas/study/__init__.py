"""A study: its settings, its storage, and what can be read from it. Nothing here needs torch."""
