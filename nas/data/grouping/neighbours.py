"""Pairs of images that are worth comparing, found in time that grows about as their number does."""

from collections.abc import Iterator

import numpy as np

from nas.data.grouping.similarity import Floats
from nas.data.grouping.threads import map_chunks
from nas.data.images import Indices

_LEAF = 2048
_IN_CLASS = (3, 12)
_AFFORDABLE_PAIRS = 200_000


def likely_pairs(descriptors: Floats, labels: Indices) -> Indices:
    """Each image with its nearest few of its own class, and the nearest of any. The most alike come first."""
    order = np.argsort(labels, kind="stable")
    classes = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    in_class = int(np.clip(_AFFORDABLE_PAIRS / len(labels), *_IN_CLASS))
    # A grey copy is near only in brightness, which is the first quarter of a descriptor.
    grey = descriptors[:, : descriptors.shape[1] // 4]
    grey = grey / (np.linalg.norm(grey, axis=1, keepdims=True) + 1e-6)
    searches = [(descriptors, order, 1), *((descriptors, members, in_class) for members in classes)]
    searches += [(grey, members, in_class // 4) for members in classes if in_class >= 4]
    leaves = [(rows, leaf, count) for rows, members, count in searches for leaf in _leaves(rows, members)]
    found = list(map_chunks(lambda one: _nearest(*leaves[one.start]), len(leaves), 1))
    first, second = np.sort(np.concatenate(found)).T
    first, second = np.divmod(np.unique(first * len(labels) + second), len(labels))
    likeness = map_chunks(lambda some: np.vecdot(descriptors[first[some]], descriptors[second[some]]), len(first), 4096)
    most_alike_first = np.argsort(-np.concatenate([[], *likeness]), kind="stable")
    pairs: Indices = np.column_stack([first, second])[most_alike_first]
    return pairs


def _leaves(descriptors: Floats, members: Indices) -> Iterator[Indices]:
    """Halves along the direction in which they differ most, which parts the fewest neighbours."""
    if len(members) <= _LEAF:
        yield members
        return
    rows = descriptors[members]
    _, directions = np.linalg.eigh(np.cov(rows[:: len(rows) // _LEAF].T))
    ranked = members[np.argsort(rows @ directions[:, -1].astype(np.float32), kind="stable")]
    half = len(ranked) // 2
    overlap = len(ranked) // 25  # Copies that straddle the middle are in both halves.
    yield from _leaves(descriptors, ranked[: half + overlap])
    yield from _leaves(descriptors, ranked[half - overlap :])


def _nearest(descriptors: Floats, members: Indices, count: int) -> Indices:
    rows, own = descriptors[members], np.arange(len(members))
    likeness, pairs, taken = rows @ rows.T, [np.empty((0, 2), np.intp)], own
    for _ in range(min(count, len(members) - 1)):
        likeness[own, taken] = -np.inf
        taken = likeness.argmax(1)
        pairs.append(np.column_stack([members, members[taken]]))
    return np.concatenate(pairs)
