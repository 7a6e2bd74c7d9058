"""Retraining: from its options to the runs that it asks for."""
