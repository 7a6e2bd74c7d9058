"""Which images share a source, from the evidence.

Near copies are always relative: all handwritten ones look alike, and so do all scans of a head. So a likeness counts
only where images that names or file order bring together are much more alike than others of their class, or where a
few images are much more like each other than like any other.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nas.data.grouping.hints import natural_order, suggested_partitions, suggests_copies
from nas.data.grouping.neighbours import likely_pairs
from nas.data.grouping.similarity import (
    ALL_WARPS,
    TILTS,
    TURNS,
    USUAL_WARPS,
    ZOOMS,
    Floats,
    Warp,
    descriptors,
    distances,
)
from nas.data.images import Indices, Pixels

_SAME_PICTURE, _NEAR_COPY, _ALTERED_COPY = 0.1, 0.2, 0.35
_ODDS_IF_MOST, _ODDS_IF_FEW = 3, 25
"""How many times as often as others of their class suggested pairs must be near copies."""
_MIN_COPIES = 4
_MIN_SHARE_OF_COPIES, _MIN_SHARE_OF_FRAMES = 0.25, 0.05
_MAX_NAMED_SOURCE = 64
"""More images than this under one name may as well be a kind, such as a breed, and need links of their own."""
_MAX_SHARE_OF_CLASS = 1 / 3
_RADII = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.14, _NEAR_COPY)
_PAIRS_FOR_CLASS, _PAIRS_FOR_NAMES, _PAIRS_FOR_WARPS, _PAIRS_FOR_ORDER = 8, 48, 200, 1000


def find_groups(thumbnails: Pixels, labels: Indices, names: Sequence[str]) -> Indices:
    """A number for each image, equal for those of one source. `names` are paths with forward slashes."""
    random, groups = np.random.default_rng(0), np.arange(len(labels))
    partitions = suggested_partitions(names, labels)
    for blocks in partitions:
        groups = merged(groups, _confirmed_blocks(thumbnails, labels, blocks, groups, random))
    groups = merged(groups, _sequences(thumbnails, labels, natural_order(names), random))
    groups = merged(groups, _isolated_clusters(thumbnails, labels, groups))
    for members in (np.flatnonzero(labels == label) for label in uniform_classes(thumbnails, labels)):
        if all(suggests_copies(names[member]) for member in members.tolist()):
            groups = merged(groups, links_within(labels, members))
    for blocks in partitions:
        groups = merged(groups, _mostly_one_group(blocks, groups, labels))
    return groups


def uniform_classes(thumbnails: Pixels, labels: Indices) -> list[int]:
    """Those whose images are all one picture. That may be one still clip, or distinct parts under a fixed camera."""
    _, firsts, sizes = np.unique(labels, return_index=True, return_counts=True)
    firsts = firsts[sizes > _MIN_COPIES]
    pairs = _random_pairs(labels, firsts.repeat(_PAIRS_FOR_CLASS), np.random.default_rng(0))
    apart = distances(thumbnails, pairs).min(1).reshape(-1, _PAIRS_FOR_CLASS)
    return list(labels[firsts[apart.max(1) <= _SAME_PICTURE]].tolist())


def merged(groups: Indices, links: Indices) -> Indices:
    """`groups`, with those joined that a pair of images links."""
    first, second = groups[links].T
    graph = coo_array((np.ones(len(links), bool), (first, second)), shape=(len(groups),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][groups], np.intp)


def links_within(blocks: Indices, chosen: Indices | None = None) -> Indices:
    """Pairs that join all images of a block, or all of them that are `chosen`."""
    chosen = np.arange(len(blocks)) if chosen is None else chosen
    _, first, which = np.unique(blocks[chosen], return_index=True, return_inverse=True)
    return np.column_stack([chosen, chosen[first[which]]])


def _confirmed_blocks(
    thumbnails: Pixels, labels: Indices, blocks: Indices, groups: Indices, random: np.random.Generator
) -> Indices:
    """A sample of near copies vouches for all blocks of about that size, also where copies are altered too much."""
    sizes, confirmed = np.bincount(blocks)[blocks], [np.empty(0, np.intp)]
    for low, high, radius in ((2, 4, _ALTERED_COPY), (5, 16, _ALTERED_COPY), (17, _MAX_NAMED_SOURCE, _NEAR_COPY)):
        members = np.flatnonzero((low <= sizes) & (sizes <= high))
        if not len(members):
            continue
        pairs = _random_pairs(blocks, random.choice(members, 8 * _PAIRS_FOR_NAMES), random)
        pairs = np.unique(np.sort(pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]), axis=0)
        pairs = random.permutation(pairs)[:_PAIRS_FOR_NAMES]
        needed = max(_MIN_COPIES, _MIN_SHARE_OF_COPIES * len(pairs))
        suggested = distances(thumbnails, pairs, ALL_WARPS).min(1)
        if (suggested <= radius).sum() >= needed:
            others = _random_pairs(labels, np.resize(pairs, 2 * _PAIRS_FOR_NAMES), random)
            others = others[blocks[others[:, 0]] != blocks[others[:, 1]]]
            usual = distances(thumbnails, others, ALL_WARPS).min(1)
            if len(others) >= len(pairs) and _copy_radius(suggested, usual, radius, needed):
                confirmed.append(members)
    return links_within(blocks, np.concatenate(confirmed))


def _sequences(thumbnails: Pixels, labels: Indices, order: Indices, random: np.random.Generator) -> Indices:
    """Each frame with the next. The ends of a clip need not look alike."""
    pairs = np.column_stack([order[:-1], order[1:]])
    sample = random.permutation(pairs)[:_PAIRS_FOR_ORDER]
    usual = distances(thumbnails, _random_pairs(labels, sample[:, 0], random)).min(1)
    needed = max(2 * _MIN_COPIES, _MIN_SHARE_OF_FRAMES * len(sample))
    radius = _copy_radius(distances(thumbnails, sample).min(1), usual, _ALTERED_COPY, needed)
    return pairs[distances(thumbnails, pairs).min(1) <= radius] if radius else pairs[:0]


def _isolated_clusters(thumbnails: Pixels, labels: Indices, groups: Indices) -> Indices:
    """Near copies under any names, where a clear gap parts them from all other images."""
    pairs = likely_pairs(descriptors(thumbnails), labels)
    pairs = pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]
    warps = _warps_in_use(thumbnails, pairs)
    # One colour is three times as quick, and turns most pairs away.
    pairs = pairs[distances(thumbnails[..., 1:2].copy(), pairs, warps).min(1) <= _gap_around(_NEAR_COPY)]
    apart = distances(thumbnails, pairs, warps).min(1)
    class_sizes, links = np.bincount(labels)[labels], [pairs[:0]]
    for radius in _RADII:
        clusters = merged(groups, close := pairs[apart <= radius])
        ends = clusters[pairs[apart <= _gap_around(radius)]]
        is_isolated = ~np.isin(clusters, ends[ends[:, 0] != ends[:, 1]])
        is_source = is_isolated & _is_small(clusters, class_sizes)
        links.append(close[is_source[close[:, 0]]])
    return np.concatenate(links)


def _gap_around[Radius: (float, Floats)](radius: Radius) -> Radius:
    return 2 * radius + 0.04


def _warps_in_use(thumbnails: Pixels, pairs: Indices) -> tuple[Warp, ...]:
    """Trying every warp on every pair would take ten times as long, so a sample says which occur."""
    places = np.linspace(0, 1, _PAIRS_FOR_WARPS, endpoint=False) ** 2 * len(pairs)  # Mostly the likeliest.
    sample, warps = pairs[np.unique(places.astype(int))[: len(pairs)]], list(USUAL_WARPS)
    usual = distances(thumbnails, sample).min(1)
    for kind in (TURNS, TILTS, ZOOMS):
        warped = distances(thumbnails, sample, kind).min(1)
        if ((warped < _SAME_PICTURE) & (usual > _gap_around(warped))).sum() >= _MIN_COPIES:
            warps += kind
    return tuple(warps)


def _mostly_one_group(blocks: Indices, groups: Indices, labels: Indices) -> Indices:
    """The rest of a patient's folder, or of a clip that has a cut in it."""
    _, cells, shared = np.unique(blocks * len(blocks) + groups, return_inverse=True, return_counts=True)
    sizes = np.bincount(groups)[groups]
    is_most = (shared[cells] == sizes) & (sizes > _MIN_COPIES) & (3 * sizes >= 2 * np.bincount(blocks)[blocks])
    chosen = np.isin(blocks, blocks[is_most]) & _is_small(blocks, np.bincount(labels)[labels])
    return links_within(blocks, np.flatnonzero(chosen))


def _is_small(clusters: Indices, class_sizes: Indices) -> np.typing.NDArray[np.bool_]:
    """A cluster that is much of its class may be just what the class looks like."""
    return np.asarray(np.bincount(clusters, 1 / class_sizes)[clusters] <= _MAX_SHARE_OF_CLASS + 1e-9)


def _copy_radius(suggested: Floats, usual: Floats, largest: float, needed: float) -> float:
    """The distance within which suggested pairs are copies. It is 0 unless `needed` more lie there than by chance."""
    radii = np.linspace(0, largest, 36)[1:]
    within, by_chance = ((sample[:, None] <= radii).sum(0) / max(1, len(sample)) for sample in (suggested, usual))
    excess = len(suggested) * (within - np.where(within > 0.5, _ODDS_IF_MOST, _ODDS_IF_FEW) * by_chance)
    return float(np.median(radii[excess == excess.max()])) if excess.max() >= needed else 0


def _random_pairs(blocks: Indices, firsts: Indices, random: np.random.Generator) -> Indices:
    """Each of `firsts` with another image of its block, where there is one."""
    order, sizes = np.argsort(blocks, kind="stable"), np.bincount(blocks)
    firsts = firsts[sizes[blocks[firsts]] > 1]
    last = np.cumsum(sizes)[blocks[firsts]] - 1
    seconds = order[last - random.integers(1, sizes[blocks[firsts]])]
    return np.column_stack([firsts, np.where(seconds == firsts, order[last], seconds)])
