"""Which images a network got wrong, and what follows from that."""

import base64
import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from search_spaces.documents import Value


class Score(Value):
    error: float
    """In percent: of the images, or for balanced data the mean over the classes."""
    loss: float
    counts: tuple[int, ...]
    """The images of each class. They are scored in order of class."""
    balanced: bool
    mistakes: str
    """A bit for each image, in base64, from which networks are compared image by image."""

    @classmethod
    def of(cls, wrong: NDArray[np.bool_], losses: NDArray[np.float32], counts: tuple[int, ...], balanced: bool) -> Self:
        weights = image_weights(counts, balanced)
        return cls(
            error=round(100 * float(weights @ wrong), 4),
            loss=round(float(weights @ losses), 5),
            counts=counts,
            balanced=balanced,
            mistakes=base64.b64encode(np.packbits(wrong).tobytes()).decode(),
        )

    def wrong(self) -> NDArray[np.uint8]:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.mistakes), np.uint8), count=sum(self.counts))

    def beats(self, guessing: float) -> bool:
        """By two standard errors, as half of all useless networks are a little lucky; with few images, by a tenth."""
        luck = 2 * math.sqrt(guessing * (100 - guessing) / sum(self.counts))
        return self.error < guessing - min(luck, guessing / 10)

    def recalls(self) -> list[float | None]:
        """In percent. None for a class without images."""
        parts = np.split(self.wrong(), np.cumsum(self.counts)[:-1])
        return [round(100 * (1 - float(part.mean())), 2) if len(part) else None for part in parts]


def image_weights(counts: tuple[int, ...], balanced: bool) -> NDArray[np.float64]:
    sizes = np.repeat(counts, counts)
    weights = 1 / sizes if balanced else np.ones(len(sizes))
    return np.asarray(weights / weights.sum())


def guessing_error(counts: tuple[int, ...], balanced: bool) -> float:
    """The error of always answering with the largest class."""
    return round(100 * (1 - (1 / int(np.count_nonzero(counts)) if balanced else max(counts) / sum(counts))), 4)
