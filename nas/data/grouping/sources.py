"""Each image's group: as `--groups` says, or else as the evidence does."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nas.data.cache import cached, text_digest
from nas.data.grouping.groups import find_groups, links_within, merged, uniform_classes
from nas.data.images import Digests, Indices, Pixels
from nas.data.listing import Row
from nas.data.summary import EXAMPLES, GroupSummary
from nas.system.wording import counted, listed, valid_text
from search_spaces.errors import InputError


def group_images(
    rows: Sequence[Row], labels: Indices, digests: Digests, thumbnails: Pixels, wanted: str | None, entry: str
) -> Digests:
    """The digest of one image of the group. Equal images are always in one. `entry` names it in the cache."""
    paths = [valid_text(row.path) for row in rows]
    if wanted is None:
        inputs = text_digest(paths), labels.tobytes(), digests.tobytes()
        groups = cached(entry, inputs, lambda: {"groups": _found(thumbnails, labels, digests, paths)})["groups"]
    else:
        groups = np.arange(len(rows)) if wanted.lower() == "none" else _given(rows, wanted)
    groups = merged(groups, links_within(digests))
    # Splits take the lowest digests first, so a group's lowest would put all large groups into the test set.
    shuffled = np.argsort(digests.byteswap(), kind="stable")
    _, firsts = np.unique(groups[shuffled], return_index=True)
    return np.asarray(digests[shuffled[firsts]][np.unique(groups, return_inverse=True)[1]])


def grouping_notes(
    rows: Sequence[Row],
    labels: Indices,
    digests: Digests,
    thumbnails: Pixels,
    groups: Digests,
    wanted: str | None,
    classes: Sequence[str],
) -> list[str]:
    """What the groups leave open."""
    notes = []
    firsts, seconds = links_within(digests).T
    if len(torn := np.flatnonzero(labels[firsts] != labels[seconds])):
        example = f"{rows[firsts[torn[0]]].path} and {rows[seconds[torn[0]]].path}"
        notes.append(f"{counted(len(torn), 'image')} also stand in another class, as {example} do.")
    if wanted is None:
        uniform = (label for label in uniform_classes(thumbnails, labels) if np.ptp(groups[labels == label]))
        if names := [classes[label] for label in uniform]:
            notes.append(
                f"The images of {listed(names)} are all nearly one picture. If each such class is one clip, the "
                "error will look far better than it is: add other clips, or name the sources with --groups."
            )
    elif wanted.lower() != "none" and (missed := _keys(rows, wanted).count(None)):
        notes.append(f"--groups {wanted} says nothing of {counted(missed, 'image')}, so each of those stands alone.")
    return notes


def summarise_groups(rows: Sequence[Row], groups: Digests, wanted: str | None) -> GroupSummary:
    numbers, sizes = np.unique(groups, return_counts=True)
    largest = [number for number in np.argsort(-sizes, kind="stable")[:EXAMPLES] if sizes[number] > 1]
    return GroupSummary(
        origin="judged by their pixels" if wanted is None else f"going by --groups {wanted}",
        count=int((sizes > 1).sum()),
        images=int(sizes[sizes > 1].sum()),
        largest=int(sizes.max()),
        examples=tuple(
            tuple(valid_text(rows[row].path) for row in np.flatnonzero(groups == numbers[number])[:EXAMPLES].tolist())
            for number in largest
        ),
    )


def _found(thumbnails: Pixels, labels: Indices, digests: Digests, paths: list[str]) -> Indices:
    """Equal images are no evidence for the names that they happen to have, and would crowd out near copies."""
    _, distinct, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    with threadpool_limits(1, "blas"):  # Its threads spin, and on a busy machine take five times as long as ours.
        groups = find_groups(thumbnails[distinct], labels[distinct], [paths[row] for row in distinct])
    return np.asarray(groups[copy_of])


def _keys(rows: Sequence[Row], wanted: str) -> list[str | None]:
    if any(keys := [row.group for row in rows]):
        return keys
    try:
        pattern = re.compile(wanted)
    except re.error as error:
        raise InputError(f"--groups {wanted} is neither a column nor a regular expression ({error}).") from None
    matches = (pattern.search(row.path.rpartition("/")[2]) or pattern.search(row.path) for row in rows)
    return [match and repr(match.groups() or match[0]) for match in matches]


def _given(rows: Sequence[Row], wanted: str) -> Indices:
    keys = _keys(rows, wanted)
    if len(set(keys) - {None}) < 2:
        raise InputError(
            f"--groups {wanted} is not a column that tells sources apart, and as a regular expression it tells none "
            f"apart in names such as {rows[0].path}. Give a column, a pattern such as '(.+)_\\d+', or none."
        )
    return np.asarray(pd.factorize(np.array([key or number for number, key in enumerate(keys)], object))[0])
