"""What names suggest about sources. Only pixels can confirm it."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from nas.data.images import Indices

_NUMBER = r"\D*\d+"
# The part of a file's name that copies may share: frame 3 of 00012_00003, or cat12 of cat12_flip and aug_2_cat12.
_SHARED_PARTS = (
    *(f"^(?P<part>(?:{_NUMBER}){{{count}}})" for count in (1, 2, 3)),
    r"^(?P<part>[^-_. ]+)",
    r"^(?P<part>.+)[-_. ][^-_. ]*$",
    r"^(?P<part>.+?)[-_.](?i:jpe?g|png)",
    r"(?P<part>\d+)\D*$",
    r"^[^-_. ]+[-_. ](?P<part>.+)",
)


def suggests_copies(name: str) -> bool:
    return bool(re.search(r"frame|vid(eo|\b|_|\d)|clip|burst|aug|copy|\.rf\.", name, re.IGNORECASE))


def natural_order(names: Sequence[str]) -> Indices:
    """As a person sorts: frame9 before frame10."""
    padded = [re.sub(r"\d+", lambda number: number[0].zfill(12), name) for name in names]
    return np.argsort(np.array(padded, dtype=np.dtypes.StringDType()), kind="stable")


def suggested_partitions(names: Sequence[str], labels: Indices) -> list[Indices]:
    """Ways to sort the images into sources, by folder or by a part of the name. The finest comes first."""
    partitions = {blocks.tobytes(): blocks for blocks in _partitions(names, labels)}
    return sorted((p for p in partitions.values() if p.max() + 1 < len(p)), key=lambda blocks: -blocks.max())


def _partitions(names: Sequence[str], labels: Indices) -> Iterator[Indices]:
    paths = pd.Series(names, dtype="string[pyarrow]")
    folders = paths.str.replace(r"[^/]*$", "", regex=True)
    stems = paths.str.replace(r"^.*/|\.\w+$", "", regex=True)
    by_folder = folders.factorize()[0]
    yield by_folder
    yield folders.str.replace(r"^.*/(.+/)$", r"\1", regex=True).factorize()[0]  # A patient's, in several classes.
    for pattern in _SHARED_PARTS:
        parts = stems.str.replace(f"^.*?{pattern.removeprefix('^')}.*", r"\1", regex=True).factorize()[0]
        for scope in (by_folder, labels, 0):
            yield pd.factorize(scope * len(names) + parts)[0]
