"""Which images a network got wrong, and what follows from that."""

import base64
import math
import zlib
from collections import Counter
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from search_spaces.documents import Value

WORST_KEPT = 12


class Mistake(NamedTuple):
    image: int
    """Its place among the scored images."""
    guess: int
    probability: float
    """That the network gave its guess."""


class Score(Value):
    error: float
    """In percent: of the images, or for balanced data the mean over the classes."""
    loss: float
    counts: tuple[int, ...]
    """The images of each class. They are scored in order of class."""
    balanced: bool
    mistakes: str
    """A bit for each image, in base64, from which networks are compared image by image."""
    groups: str = ""
    """For each image, how far back the first of its group is: compressed, in base64. Empty if each is alone."""
    guesses: str = ""
    """What each class's wrong images were taken for, sorted so that it compresses well. Format 1 does not say."""
    worst: tuple[Mistake, ...] = ()
    """The mistakes with the highest loss, from the highest down."""

    @classmethod
    def of(
        cls,
        wrong: NDArray[np.bool_],
        losses: NDArray[np.float32],
        counts: tuple[int, ...],
        balanced: bool,
        groups: NDArray[np.int64] | None = None,
    ) -> Self:
        weights, places = image_weights(counts, balanced), np.arange(len(wrong))
        _, firsts, group_of = np.unique(places if groups is None else groups, return_index=True, return_inverse=True)
        back = places - firsts[group_of]
        return cls(
            error=round(100 * float(weights @ wrong), 4),
            loss=round(float(weights @ losses), 5),
            counts=counts,
            balanced=balanced,
            mistakes=base64.b64encode(np.packbits(wrong).tobytes()).decode(),
            groups=_pack(back) if back.any() else "",
        )

    def with_guesses(
        self, guesses: NDArray[np.int64], probabilities: NDArray[np.float32], losses: NDArray[np.float32]
    ) -> Self:
        """From each image's most likely class, that class's probability, and the image's loss."""
        wrong = np.flatnonzero(self.wrong())
        by_class = wrong[np.lexsort((guesses[wrong], self.labels()[wrong]))]
        by_loss = wrong[np.argsort(-losses[wrong], kind="stable")[:WORST_KEPT]]
        worst = tuple(Mistake(int(at), int(guesses[at]), round(float(probabilities[at]), 3)) for at in by_loss)
        return self.model_copy(update={"guesses": _pack(guesses[by_class]), "worst": worst})

    def labels(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def confusions(self) -> Counter[tuple[int, int]] | None:
        """How often each class was taken for each other one, if that was stored."""
        if not self.guesses:
            return None
        return Counter(zip(self.labels()[self.wrong() > 0].tolist(), _unpack(self.guesses).tolist(), strict=True))

    def wrong(self) -> NDArray[np.uint8]:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.mistakes), np.uint8), count=sum(self.counts))

    def group_numbers(self) -> NDArray[np.intp]:
        """From 0 up, for each image. Images of one source are right or wrong together, and so count once."""
        places = np.arange(sum(self.counts))
        if not self.groups:
            return places
        return np.unique(places - _unpack(self.groups), return_inverse=True)[1]

    @property
    def sources(self) -> int:
        """How many independent images were scored."""
        return int(self.group_numbers().max()) + 1 if self.groups else sum(self.counts)

    def beats(self, guessing: float) -> bool:
        """By two standard errors, as half of all useless networks are a little lucky; with few images, by a tenth."""
        luck = 2 * math.sqrt(guessing * (100 - guessing) / self.sources)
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


def _pack(numbers: NDArray[np.int64]) -> str:
    return base64.b64encode(zlib.compress(numbers.astype("<u4").tobytes())).decode()


def _unpack(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4")
