"""Labelled images in memory, in an order that does not depend on the files they came in."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Indices = NDArray[np.intp]
Digests = NDArray[np.int64]

THUMBNAIL_SIZE = 16


def digest_of(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], signed=True)


@dataclass(frozen=True)
class Images:
    pixels: Pixels
    """N×H×W×C bytes, grey or RGB."""
    labels: NDArray[np.int64]
    digests: Digests
    """Of each image before it was resized, so that splits are the same at every image size."""
    groups: Digests
    """Equal for images of one source. An image that is alone has its own digest."""

    @classmethod
    def ungrouped(cls, pixels: Pixels, labels: NDArray[np.int64], digests: Digests) -> Self:
        return cls(pixels, labels, digests, digests)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Indices | NDArray[np.bool_] | slice) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence["Images"]) -> Self:
        """The parts as one, in canonical order."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        whole = cls(*(np.concatenate(column) if len(parts) > 1 else column[0] for column in columns))
        return whole[whole.canonical_order()]

    def canonical_order(self) -> Indices:
        """By label, and then by content."""
        return np.lexsort((self.digests, self.labels))

    def counts(self, classes: int) -> tuple[int, ...]:
        return tuple(np.bincount(self.labels, minlength=classes).tolist())

    def fingerprint(self) -> str:
        """SHA-256 over the sorted SHA-256 of each label and its bytes: the same for any row order."""
        width = 1 if self.labels.max(initial=0) < 256 else 4
        digests = (
            hashlib.sha256(int(label).to_bytes(width) + pixels.tobytes()).digest()
            for label, pixels in zip(self.labels, self.pixels, strict=True)
        )
        return hashlib.sha256(b"".join(sorted(digests))).hexdigest()

    def held_back(self, share: float) -> NDArray[np.bool_]:
        """Whole groups that make up `share` of each class's distinct images, or as nearly as they fit."""
        _, distinct = np.unique(np.column_stack([self.labels, self.digests]), axis=0, return_index=True)
        groups: dict[int, dict[int, int]] = {}
        for group, label in sorted(zip(self.groups[distinct].tolist(), self.labels[distinct].tolist(), strict=True)):
            members = groups.setdefault(group, {})
            members[label] = members.get(label, 0) + 1
        totals = np.bincount(self.labels[distinct]).tolist()
        quotas, taken = [min(max(1, round(share * total)), total - 1) for total in totals], [0] * len(totals)
        held = []

        def hold(group: int, limits: list[int]) -> None:
            if all(taken[label] + count <= limits[label] for label, count in groups[group].items()):
                held.append(group)
                for label, count in groups.pop(group).items():
                    taken[label] += count

        for group in list(groups):
            hold(group, quotas)
        all_but_one = [total - 1 for total in totals]
        # A class whose groups are all larger than its share gives the smallest.
        for group in sorted(groups, key=lambda group: sum(groups[group].values())) if 0 in taken else ():
            if not all(taken[label] for label in groups[group]):
                hold(group, all_but_one)
        return np.isin(self.groups, held)

    def hold_back(self, share: float) -> tuple[Self, Self]:
        """The rest, and what is `held_back`."""
        is_held = self.held_back(share)
        return self[~is_held], self[is_held]

    def halved(self) -> Self:
        """At half the resolution, by the mean of each 2×2 patch."""
        height, width = (side // 2 * 2 for side in self.pixels.shape[1:3])
        total = np.full_like(self.pixels[:, :height:2, :width:2], 2, dtype=np.uint16)
        for row, column in np.ndindex(2, 2):
            total += self.pixels[:, row:height:2, column:width:2]
        return replace(self, pixels=(total // 4).astype(np.uint8))
