"""Labelled images in memory, in an order that does not depend on the files they came in."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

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
    """Parts of a set share its `store`, so splitting and ordering copy no pixels."""

    store: Pixels
    """N×H×W×C bytes, grey or RGB."""
    rows: Indices
    """Where each of these images is in the store."""
    labels: NDArray[np.int64]
    digests: Digests
    """Of each image before it was resized, so that splits are the same at every image size."""
    groups: Digests
    """Equal for images of one source. An image that is alone has its own digest."""

    @classmethod
    def of(cls, pixels: Pixels, labels: NDArray[np.int64], digests: Digests, groups: Digests | None = None) -> Self:
        return cls(pixels, np.arange(len(pixels)), labels, digests, digests if groups is None else groups)

    @property
    def pixels(self) -> Pixels:
        """A copy."""
        return self.store[self.rows]

    def with_pixels(self, pixels: Pixels) -> Self:
        return self.of(pixels, self.labels, self.digests, self.groups)

    def image(self, number: int) -> Pixels:
        return np.asarray(self.store[self.rows[number]])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Indices | NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.store, *(column[chosen] for column in self._columns()))

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.rows, self.labels, self.digests, self.groups

    @classmethod
    def join(cls, parts: Sequence[Images]) -> Self:
        """Parts of one store as one, in canonical order."""
        assert all(part.store is parts[0].store for part in parts)
        whole = cls(parts[0].store, *map(np.concatenate, zip(*(part._columns() for part in parts), strict=True)))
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
            hashlib.sha256(int(label).to_bytes(width) + self.store[row].tobytes()).digest()
            for label, row in zip(self.labels, self.rows, strict=True)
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
        pixels = self.pixels
        height, width = (side // 2 * 2 for side in pixels.shape[1:3])
        total = np.full_like(pixels[:, :height:2, :width:2], 2, dtype=np.uint16)
        for row, column in np.ndindex(2, 2):
            total += pixels[:, row:height:2, column:width:2]
        return self.with_pixels((total // 4).astype(np.uint8))
