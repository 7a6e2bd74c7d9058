"""Latency as a deployed network has it."""
