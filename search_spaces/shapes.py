"""The shape of an image, or of the features made from it."""

from typing import NamedTuple


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    @classmethod
    def rgb(cls, side: int) -> "Shape":
        return cls(3, side, side)

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def values(self) -> int:
        return self.channels * self.pixels

    @property
    def label(self) -> str:
        return f"{self.height}×{self.width}"

    def halved(self) -> "Shape":
        return Shape(self.channels, self.height // 2, self.width // 2)


CIFAR_SHAPE = Shape.rgb(32)
