"""A study: its settings, its records, and what can be read from them. Nothing here needs torch."""
