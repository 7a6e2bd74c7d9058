"""A study: its storage, what can be read from it, how its next trial is chosen, and the workers that run it."""
