"""Failures that are not the user's mistake. For those there is `search_spaces.errors.InputError`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_OUT_OF_MEMORY = re.compile(
    r"out.of.(device.|host.)?memory"  # CUDA, MPS and XPU
    r"|DefaultCPUAllocator: (can't allocate|not enough) memory|bad.alloc"  # The CPU
    r"|Failed to allocate memory"  # ONNX Runtime
    r"|_ALLOC(ATION)?_FAILED"  # cuBLAS and cuDNN
    r"|Invalid buffer size",  # One tensor that is too large for MPS
    re.IGNORECASE,
)


class TrainingError(RuntimeError):
    """Training or exporting could not go on. The message names the cause."""


class OutOfMemoryError(TrainingError):
    """With more free memory, the same work could succeed."""


@contextmanager
def out_of_memory_as_training_error() -> Iterator[None]:
    """A network can be at fault in two ways: this, and diverging, which is a `TrainingError` already.

    Any other error is a bug or a broken machine, and passes through with its traceback.
    """
    try:
        yield
    except TrainingError:
        raise
    except Exception as error:
        text = str(error).strip().partition("\n")[0][:300]
        # PyTorch has a class for it only in some allocators. The others, and ONNX Runtime, say it in words.
        if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError" or _OUT_OF_MEMORY.search(text):
            error.__traceback__ = None  # Its frames hold the tensors, and the next network needs that memory.
            raise OutOfMemoryError(f"out of memory: {text}".removesuffix(": ")) from error
        raise
