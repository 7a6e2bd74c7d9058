"""From an image as it is stored to the square of RGB bytes that a network sees, in training and prediction."""

import io
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from nas.data.description import MAX_DATA_BYTES
from nas.data.images import Images, Pixels, digest_of
from nas.progress import SILENT, Progress
from search_spaces.errors import InputError

_CHUNK = 256
_DEFAULT_SIZES = (16, 64)


class Item(NamedTuple):
    """One image, not yet decoded. `name` tells a user where it is."""

    name: str
    content: Path | bytes | Pixels
    label: int = 0


class Listing(NamedTuple):
    """The images of each split that the files have: train, and perhaps val and test."""

    classes: tuple[str, ...]
    splits: dict[str, list[Item]]


def decode(items: Sequence[Item], size: int | None, progress: Progress = SILENT, *, native: int = 0) -> Images:
    """The items in their order, stretched to `size`. Without a size they must be `native` pixels square."""
    side = size or native
    check_fits(len(items), side)
    pixels, digests = np.empty((len(items), side, side, 3), np.uint8), np.empty(len(items), np.int64)

    def decode_chunk(start: int) -> int:
        for index, item in enumerate(items[start : start + _CHUNK], start):
            with _opened(item) as stored:
                image = _as_rgb(stored)
                original = np.asarray(image)
            digests[index] = digest_of(original)
            if image.size == (side, side):
                pixels[index] = original
            elif size:
                pixels[index] = np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))
            else:
                raise InputError(
                    f"{item.name} is {image.width}×{image.height}, not {side}×{side}, so this is another "
                    "data set. For your own images use --dataset PATH."
                )
        return min(start + _CHUNK, len(items))

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:  # More threads than cores fight for the GIL.
        for done in pool.map(decode_chunk, range(0, len(items), _CHUNK)):
            progress.advance("Reading images", done, len(items))
    return Images(pixels, np.array([item.label for item in items], np.int64), digests)


def check_fits(count: int, size: int) -> None:
    if (needed := count * size * size * 3) > MAX_DATA_BYTES:
        raise InputError(
            f"{count:,} images of {size}×{size} take {needed / 2**30:.1f} GiB, and the limit is "
            f"{MAX_DATA_BYTES // 2**30} GiB. Lower --image-size, or use fewer images."
        )


def default_size(items: Sequence[Item]) -> int:
    """The median shorter side, within the range in which a search with the paper's networks is practical."""
    sides = []
    for item in items[:: 1 + len(items) // 500]:
        with _opened(item) as image:
            sides.append(min(image.size))
    return int(np.clip(np.median(sides), *_DEFAULT_SIZES))


@contextmanager
def _opened(item: Item) -> Iterator[Image.Image]:
    content = item.content
    try:
        if isinstance(content, np.ndarray):
            yield Image.fromarray(content)
        else:
            with Image.open(io.BytesIO(content) if isinstance(content, bytes) else content) as image:
                yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "not an image in a known format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"Cannot read the image {item.name}: {cause}. Replace or remove it.") from None


def _as_rgb(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F":
        raise ValueError("its pixels are floating-point numbers, whose range is unknown")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit values at 255.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
