"""Segmentation masks that lie among the photos."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from nas.data.decoding import Item, stored_values
from nas.data.readers.tree import File, Folder
from nas.data.readers.words import MASK_WORDS, words_of

_IN_NAME = re.compile(rf"(?:^|[\W_\d])({'|'.join(MASK_WORDS)})(?:[\W_\d]|$)")
_SUFFIXED = re.compile(r"(.+)[-_ .]([A-Za-z]+)")
"""A photo's name and a word, as in IMD002_lesion."""
_SAMPLE = 7
_MAX_REGIONS = 32


def find_masks(images: Sequence[File]) -> set[File]:
    """A name only raises the question: a class may be called mask. Masks have a few flat values, and photos don't."""
    by_folder: dict[Folder, set[str]] = {}
    for file in images:
        by_folder.setdefault(file.folder, set()).add(file.stem)

    @cache
    def marked_folder(folder: Folder) -> str | None:
        if 2 * len(by_folder[folder]) >= 0.9 * len(images) and len(by_folder) > 2:
            others = {stem for other, own in by_folder.items() if other != folder for stem in own}
            if folder and by_folder[folder] <= others:  # It has a file for each photo of all the classes.
                return folder[-1]
        return next((name for name in reversed(folder) if {*words_of(name)} & MASK_WORDS), None)

    jpegs = {(file.folder, file.stem) for file in images if file.ending in (".jpg", ".jpeg")}
    stems = set().union(*by_folder.values())
    suspects: dict[str | None, list[File]] = {}
    for file in images:
        stem = file.stem
        word, suffixed = _IN_NAME.search(stem.lower()), _SUFFIXED.fullmatch(stem)
        mark = marked_folder(file.folder) or (word and word[1]) or (suffixed and suffixed[1] in stems and suffixed[2])
        if not mark:
            mark = file.ending if (file.folder, stem) in jpegs and file.ending not in (".jpg", ".jpeg") else None
        suspects.setdefault(mark, []).append(file)
    others = suspects.pop(None, [])
    flat = [files for files in suspects.values() if _are_flat(files)]
    if not flat or (_are_flat(others) if others else len(flat) == len(suspects)):
        return set()
    return {file for files in flat for file in files}


def _are_flat(files: Sequence[File]) -> bool:
    def is_flat(file: File) -> bool:
        values = stored_values(Item(file.location, file.location))
        values = values[:: 1 + len(values) // 256, :: 1 + values.shape[1] // 256].astype(float)
        is_black_or_white = np.minimum(values, np.abs(255 - values)) < 16  # As a JPEG leaves a mask.
        return bool(len(np.unique(values)) <= _MAX_REGIONS or is_black_or_white.mean() > 0.9)

    sample = files[:: 1 + len(files) // _SAMPLE]
    return 2 * sum(map(is_flat, sample)) > len(sample)
