"""Failures that are not the user's mistake. For those there is `search_spaces.errors.InputError`."""


class TrainingError(RuntimeError):
    """Training or exporting could not go on. The message names the cause."""


FAILURES = (RuntimeError, MemoryError)
"""What one network can bring about: running out of memory, diverging, or a kernel that refuses its shapes."""


def describe_failure(error: BaseException) -> str:
    text = str(error).strip().partition("\n")[0][:300]
    if "MemoryError" in type(error).__name__ or "allocate memory" in text:
        return f"out of memory: {text}".removesuffix(": ")
    return text if isinstance(error, TrainingError) else f"{type(error).__name__}: {text}"
