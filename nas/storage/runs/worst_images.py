"""The images that a run gets most wrong, as one picture in its folder.

Only a retraining may read the test set, so it keeps them for the report. They stay out of results and studies, which
get passed around.
"""

import io
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from nas.data.images import Images
from nas.stats.scores import Score

_LONGEST_SIDE = 96


def file_name(score: Score) -> str:
    """It follows from the score, so that a study can tell its runs' pictures without knowing their folders."""
    return f"mistakes-{zlib.crc32(repr((score.mistakes, score.loss)).encode()):08x}.png"


def as_strip(score: Score, scored: Images) -> bytes:
    """A PNG file with the images of `score.worst` side by side."""
    tiles = [Image.fromarray(scored.image(mistake.image).squeeze()) for mistake in score.worst]
    for tile in tiles:
        tile.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    Image.fromarray(np.hstack(list(map(np.asarray, tiles)))).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def find_strip(score: Score, under: Path) -> bytes | None:
    return next((path.read_bytes() for path in under.rglob(file_name(score))), None)
