"""A retraining, from its options to its runs."""
