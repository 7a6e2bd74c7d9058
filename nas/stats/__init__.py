"""Scores, intervals and fronts. Only numbers come in and go out."""
