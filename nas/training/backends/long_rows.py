"""Work on each channel of channels-last features, at the speed of a CPU's memory.

PyTorch's kernels take one pixel at a time. With few channels, each sum then waits for the one before it, and threads
write to the same cache line. So here they are given long rows, of several pixels each.
"""

import math
from functools import lru_cache

import torch
from torch import Tensor

_ROW_LENGTH = 512
_WITHOUT_INPUT = (False, True, True)


class LongRows:
    """For dense channels-last features of one shape."""

    def __init__(self, shape: torch.Size) -> None:
        self._channels, self.pixels = shape[1], shape.numel() // shape[1]
        pixels_in_row = math.gcd(self.pixels, 1 << (_ROW_LENGTH // self._channels).bit_length())
        self._count, self._length = self.pixels // pixels_in_row, self._channels * pixels_in_row
        self._channel_of = torch.arange(self._length) % self._channels
        self._zeros, self._ones = torch.zeros(self._length), torch.ones(self._length)

    def of(self, features: Tensor) -> Tensor:
        return features.as_strided((self._count, self._length), (self._length, 1))

    def repeat(self, of_channels: Tensor) -> Tensor:
        """As long as a row."""
        return of_channels.index_select(0, self._channel_of)

    def sums(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        """Each channel's, of `first * second` and of `first`. BatchNorm's backward kernel gives both in one pass."""
        _, products, plain = torch.ops.aten.native_batch_norm_backward.default(
            self.of(first), self.of(second), self._ones, None, None, self._zeros, self._ones, True, 0, _WITHOUT_INPUT
        )
        return self._total(products), self._total(plain)

    def moments(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each channel's mean and biased variance."""
        means, variances = torch.batch_norm_update_stats(self.of(features), None, None, 0)
        share = self._channels / self._length
        mean = self._total(means).mul_(share)
        deviations = means.sub_(self.repeat(mean))
        return mean, self._total(variances.addcmul_(deviations, deviations)).mul_(share)

    def _total(self, columns: Tensor) -> Tensor:
        return columns.view(-1, self._channels).sum(0)


long_rows = lru_cache(maxsize=256)(LongRows)
