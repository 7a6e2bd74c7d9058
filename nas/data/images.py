"""Labelled images in memory, in an order that does not depend on the files they came in."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


def digest_of(pixels: Pixels) -> int:
    return int.from_bytes(hashlib.sha256(pixels.tobytes()).digest()[:8], signed=True)


@dataclass(frozen=True)
class Images:
    pixels: Pixels
    """N×H×W×3 RGB bytes."""
    labels: NDArray[np.int64]
    digests: NDArray[np.int64]
    """Of each image before it was resized, so that splits are the same at every image size."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: NDArray[np.intp] | NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.pixels[chosen], self.labels[chosen], self.digests[chosen])

    @classmethod
    def join(cls, parts: Sequence["Images"]) -> Self:
        """The parts as one, ordered by label and then by content."""
        columns = zip(*((part.pixels, part.labels, part.digests) for part in parts), strict=True)
        pixels, labels, digests = (np.concatenate(column) if len(parts) > 1 else column[0] for column in columns)
        return cls(pixels, labels, digests)[np.lexsort((digests, labels))]

    def fingerprint(self) -> str:
        """SHA-256 over the sorted SHA-256 of each label and its RGB bytes: the same for any row order."""
        width = 1 if self.labels.max(initial=0) < 256 else 4
        digests = (
            hashlib.sha256(int(label).to_bytes(width) + pixels.tobytes()).digest()
            for label, pixels in zip(self.labels, self.pixels, strict=True)
        )
        return hashlib.sha256(b"".join(sorted(digests))).hexdigest()

    def hold_back(self, share: float) -> tuple[Self, Self]:
        """The rest, and `share` of each class. Equal images stay together, whatever their labels."""
        held = []
        for label in np.unique(self.labels):
            distinct = np.unique(self.digests[self.labels == label])
            held.append(distinct[: min(max(1, round(share * len(distinct))), len(distinct) - 1)])
        is_held = np.isin(self.digests, np.concatenate(held))
        return self[~is_held], self[is_held]

    def halved(self) -> Self:
        """At half the resolution, by the mean of each 2×2 patch."""
        size = self.pixels.shape[1] // 2 * 2
        total = np.full_like(self.pixels[:, :size:2, :size:2], 2, dtype=np.uint16)
        for row, column in np.ndindex(2, 2):
            total += self.pixels[:, row:size:2, column:size:2]
        return type(self)((total // 4).astype(np.uint8), self.labels, self.digests)
