"""The shape of an image, or of the features made from it."""

import re
from typing import NamedTuple

from search_spaces.errors import InputError

ImageSize = int | tuple[int, int]
"""A square's side, or height and width."""


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    @classmethod
    def rgb(cls, side: int) -> Shape:
        return cls(3, side, side)

    @classmethod
    def of(cls, size: str | ImageSize, channels: int = 3) -> Shape:
        """An image's shape. As text, the size is like 32 or 32x64."""
        if channels not in (1, 3):
            raise InputError(f"--channels must be 1 (grey) or 3 (RGB), not {channels}.")
        written = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
        if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×]\s*(\d{1,9})\s*)?", written)):
            raise InputError(f"The image size must be like 32, or like 32x64 for height and width, not '{written}'.")
        return cls(channels, int(sides[1]), int(sides[2] or sides[1]))

    @property
    def image_size(self) -> ImageSize:
        return self.height if self.height == self.width else (self.height, self.width)

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def values(self) -> int:
        return self.channels * self.pixels

    @property
    def label(self) -> str:
        return f"{self.height}×{self.width}" + " grey" * (self.channels == 1)

    def halved(self) -> Shape:
        return Shape(self.channels, self.height // 2, self.width // 2)


CIFAR_SHAPE = Shape.rgb(32)
