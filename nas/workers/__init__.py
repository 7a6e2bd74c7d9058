"""Processes that share out the jobs of a study."""
