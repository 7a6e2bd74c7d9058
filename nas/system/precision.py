"""PyTorch's float32 switches, which a user's program may have set in either of two ways that must not be mixed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

_backends: Any = torch.backends


@contextmanager
def plain_float32() -> Iterator[None]:
    """No TF32 or bfloat16 inside convolutions and matrix products."""
    cudnn, mkldnn = _backends.cudnn, _backends.mkldnn
    with _switched("ieee", _backends, cudnn, cudnn.conv, _backends.cuda.matmul, mkldnn.conv, mkldnn.matmul):
        yield


def tf32_product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """On CUDA's tensor cores, which keep 10 bits of each factor's mantissa, and sum in float32."""
    with _switched("tf32", _backends.cuda.matmul):
        return left @ right


@contextmanager
def readable_allow_tf32() -> Iterator[None]:
    """For `torch.export`. It reads `allow_tf32`, which raises unless cuDNN's `fp32_precision` switches agree."""
    for precision in ("tf32", "ieee"):
        with _switched(precision, _backends.cudnn.conv, _backends.cudnn.rnn):
            try:
                _ = _backends.cudnn.allow_tf32
            except RuntimeError:
                continue
            yield
            return


@contextmanager
def _switched(precision: str, *switches: Any) -> Iterator[None]:
    """Give the general switches first. One that follows its parent is left alone, as setting it would end that."""
    with ExitStack() as restoring:
        for switch in switches:
            if switch.fp32_precision != precision:
                restoring.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
                switch.fp32_precision = precision
        yield
