"""The transforms of Winograd's F(m×m, 3×3) (Lavin and Gray, 2016), as products of matrices.

Features here are *interleaved*: H×C×W×N in the channels-last format, so that memory runs y, x, image, channel.
Every image's values for a pixel are then one long row, and no transform has to move data.
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

TILES = (2, 4, 8)
_POINTS = (1, -1, 0, 2 / 3, -3 / 2, -2 / 3, 3 / 2, 1 / 3, -3)
"""Where the polynomials are evaluated. The first is 1, so a tile's first coefficient adds to all its pixels alike."""


class Transform:
    """Between interleaved features and their tiles, whose axes are tile row, coefficient, tile and image, channel."""

    def __init__(self, of_window: Tensor, height: int, width: int, tile: int) -> None:
        self._side, window = of_window.shape
        margin = (window - tile) // 2

        def of_line(size: int) -> Tensor:
            """Pads a line of pixels, cuts it into windows and transforms them, all in one product."""
            windows = functional.pad(torch.eye(size), (0, 0, margin, margin + -size % tile)).unfold(0, window, tile)
            return torch.einsum("ik,tpk->itp", of_window.float(), windows)

        self._overlap, self._count_across = margin > 0, math.ceil(width / tile)
        self._across, column = of_line(width).flatten(0, 1).expand(height, -1, -1), of_line(height)
        spans = [slice(max(0, start - margin), start + tile + margin) for start in range(0, height, tile)]
        self._down = [(span, column[:, row, span].contiguous()) for row, span in enumerate(spans)]

    def to_tiles(self, features: Tensor) -> Tensor:
        _, channels, _, images = features.shape
        rows = (self._across @ _lines(features)).flatten(1)
        tiles = rows.new_empty(len(self._down), self._side**2, self._count_across * images, channels)
        for (span, down), row in zip(self._down, tiles, strict=True):
            torch.mm(down, rows[span], out=row.view(self._side, -1))
        return tiles

    def to_features(self, tiles: Tensor) -> Tensor:
        """The transpose of `to_tiles`, so that each is the other's gradient."""
        (height, _, width), count, (stacked, channels) = self._across.shape, self._count_across, tiles.shape[2:]
        rows = (tiles.new_zeros if self._overlap else tiles.new_empty)(height, self._side * stacked * channels)
        for (span, down), row in zip(self._down, tiles, strict=True):
            rows[span].addmm_(down.T, row.view(self._side, -1), beta=int(self._overlap))
        features = torch.empty(height, channels, width, stacked // count, memory_format=torch.channels_last)
        torch.bmm(self._across.mT, rows.view(height, self._side * count, -1), out=_lines(features))
        return features


@dataclass(frozen=True)
class Tiling:
    read: Transform
    written: Transform
    of_kernel: Tensor


@cache
def tiling_of(height: int, width: int, tile: int) -> Tiling:
    """Toom and Cook's construction: evaluate at `tile + 1` points and at infinity, multiply, and interpolate."""
    points = torch.tensor(_POINTS[: tile + 1], dtype=torch.float64)

    def evaluation(terms: int) -> Tensor:
        return torch.cat([torch.linalg.vander(points, N=terms), torch.eye(terms)[-1:]])

    return Tiling(
        read=Transform(evaluation(tile + 2).inverse().T, height, width, tile),
        written=Transform(evaluation(tile), height, width, tile),
        of_kernel=torch.kron(evaluation(3), evaluation(3)).float(),
    )


def count_coefficients(height: int, width: int, tile: int) -> int:
    """In one channel of one image."""
    return math.ceil(height / tile) * math.ceil(width / tile) * (tile + 2) ** 2


def _lines(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(2)
