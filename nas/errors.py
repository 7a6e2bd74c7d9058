"""Failures that are not the user's mistake. For those there is `search_spaces.errors.InputError`."""


class TrainingError(RuntimeError):
    """Training or exporting could not go on. The message names the cause."""
