"""From an image as it is stored to the bytes that a network sees, in training and prediction."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from nas.data.description import MAX_DATA_BYTES, MAX_TRAINING_SIZE, PixelScale
from nas.data.images import THUMBNAIL_SIZE, Digests, Indices, Pixels, digest_of
from nas.data.pixel_scale import PixelRange, fit_scale, range_of, to_bytes
from nas.system.progress import SILENT, Progress
from search_spaces.errors import InputError
from search_spaces.shapes import ImageSize, Shape

MAX_PIXELS = 300_000_000
_FULL_JPEG_PIXELS = 179_000_000
_MANY = 5000
_CHUNK_PIXELS = 2**21
_DEFAULT_SIZES = (16, 64)
_TIFF_ENDINGS = (".tif", ".tiff")


class Item(NamedTuple):
    """One image, not yet decoded: a path, a file's bytes, or H×W or H×W×C numbers. `name` says where it is."""

    name: str
    content: str | Path | bytes | NDArray[Any]


class Decoded(NamedTuple):
    pixels: Pixels
    digests: Digests
    thumbnails: Pixels
    """From the stored image, so that they are the same at every image size."""
    scale: PixelScale | None


def decode(
    items: Sequence[Item],
    shape: Shape,
    progress: Progress = SILENT,
    *,
    scale: PixelScale | Literal["fit"] | None = None,
    stretch: bool = True,
    thumbnails: bool = False,
    grey_if_so: bool = False,
) -> Decoded:
    """The items in their order. `scale` is for those that are not bytes, and "fit" takes it from all of those.

    With `grey_if_so` they have one channel unless any has colour, as many grey images are stored as RGB.
    """
    check_fits(len(items), shape)
    pixels, digests, small, _ = _blank(len(items), shape._replace(channels=1) if grey_if_so else shape, thumbnails)
    filled = 0
    # Pillow holds the GIL for most of a small image's time, so threads gain little. Processes take a moment to start.
    backend = "loky" if len(items) >= _MANY and not isinstance(items[0].content, np.ndarray) else "threading"

    def decode_all(indices: Indices, scale: PixelScale | Literal["fit"] | None) -> dict[int, PixelRange]:
        nonlocal pixels, filled
        chunks = np.array_split(indices, min(len(indices), 16 + len(indices) * shape.pixels // _CHUNK_PIXELS) or 1)
        jobs = (
            delayed(_decode_chunk)([items[n] for n in chunk], shape, scale, stretch, thumbnails) for chunk in chunks
        )
        parallel = Parallel(min(8, cpu_count()), backend, "generator", max_nbytes=None, idle_worker_timeout=1)
        ranges, done = dict[int, PixelRange](), 0
        for chunk, (part, unscaled) in zip(chunks, parallel(jobs), strict=True):
            if pixels.shape[-1] < shape.channels and (part.pixels != part.pixels[..., :1]).any():
                pixels, grey = _blank(len(items), shape, False).pixels, pixels
                pixels[:filled] = grey[:filled]
            pixels[chunk] = part.pixels[..., : pixels.shape[-1]]
            digests[chunk], small[chunk], filled = part.digests, part.thumbnails, int(chunk.max(initial=filled - 1)) + 1
            ranges |= {int(chunk[place]): found for place, found in unscaled.items()}
            progress.advance("Reading images", done := done + len(chunk), len(indices))
        return ranges

    with _large_photos():  # Round all threads, which would otherwise undo it for each other.
        if ranges := decode_all(np.arange(len(items)), scale):
            decode_all(np.array(list(ranges)), scale := fit_scale(list(ranges.values())))
    return Decoded(pixels, digests, small, None if scale == "fit" else scale)


def _blank(count: int, shape: Shape, thumbnails: bool) -> Decoded:
    pixels = np.zeros((count, shape.height, shape.width, shape.channels), np.uint8)
    small = np.empty((count, side := THUMBNAIL_SIZE * thumbnails, side, 3), np.uint8)
    return Decoded(pixels, np.empty(count, np.int64), small, None)


def _decode_chunk(
    items: Sequence[Item], shape: Shape, scale: PixelScale | Literal["fit"] | None, stretch: bool, thumbnails: bool
) -> tuple[Decoded, dict[int, PixelRange]]:
    """Also the ranges of the images that have to wait for the scale."""
    decoded, ranges, size = _blank(len(items), shape, thumbnails), {}, (shape.width, shape.height)
    with _large_photos():
        for index, item in enumerate(items):
            with _opened(item) as stored:
                if isinstance(stored, np.ndarray) and scale == "fit":
                    ranges[index] = range_of(stored)
                    continue
                image = _as_rgb(stored, None if scale == "fit" else scale)
                decoded.digests[index] = digest_of(image.tobytes())
                resized = np.asarray(image.resize(size, Image.Resampling.BICUBIC))
                decoded.pixels[index] = _to_grey(resized) if shape.channels == 1 else resized
                if thumbnails:
                    small = image.resize((THUMBNAIL_SIZE,) * 2, Image.Resampling.BILINEAR, reducing_gap=3)
                    decoded.thumbnails[index] = np.asarray(small)
            if not stretch and image.size != size:
                raise InputError(
                    f"{item.name} is {image.width}×{image.height}, not {shape.label}, so this is another "
                    "data set. For your own images use --dataset PATH."
                )
    return decoded, ranges


def check_fits(count: int, shape: Shape) -> None:
    if (needed := count * shape.values) > MAX_DATA_BYTES:
        raise InputError(
            f"{count:,} images of {shape.label} take {needed / 2**30:.1f} GiB, and the limit is "
            f"{MAX_DATA_BYTES // 2**30} GiB. Lower --image-size, or use fewer images."
        )


def default_size(items: Sequence[Item]) -> ImageSize:
    """The median shorter side, within the range in which a search with the paper's networks is practical.

    The other side follows the median aspect, if three quarters of the images are wide, or else tall.
    """
    sizes = []
    with _large_photos():
        for item in items[:: 1 + len(items) // 500]:
            with _opened(item) as image:
                sizes.append(image.shape[:2] if isinstance(image, np.ndarray) else _upright_size(image))
    heights, widths = np.array(sizes).T
    shorter = int(np.clip(np.median(np.minimum(heights, widths)), *_DEFAULT_SIZES))
    low, aspect, high = np.quantile(widths / heights, (0.25, 0.5, 0.75))
    longer = min(round(shorter * max(aspect, 1 / aspect)), MAX_TRAINING_SIZE)
    return Shape.of((shorter, longer) if low > 1 else (longer, shorter) if high < 1 else shorter).image_size


def in_channels(pixels: Pixels, channels: int) -> Pixels:
    if pixels.shape[-1] == channels:
        return pixels
    if channels > 1:
        return pixels.repeat(channels, -1)
    return np.concatenate([_to_grey(part) for part in np.array_split(pixels, 1 + pixels.size // _CHUNK_PIXELS)])


def _to_grey(pixels: Pixels) -> Pixels:
    """One image or several, by Pillow's weights. Three equal channels keep their value."""
    grey = Image.fromarray(pixels.reshape(-1, *pixels.shape[-2:])).convert("L")
    return np.array(grey).reshape(*pixels.shape[:-1], 1)


def stored_values(item: Item) -> NDArray[Any]:
    """The numbers as the file has them."""
    with _large_photos(), _opened(item) as image:
        return np.asarray(image)


def channels_to_end(values: NDArray[Any]) -> NDArray[Any]:
    """For arrays that end in C×H×W or H×W×C. A single channel is dropped."""
    values = np.moveaxis(values, -3, -1) if values.shape[-1] > 4 else values
    return values[..., 0] if values.shape[-1] == 1 else values


@contextmanager
def _large_photos() -> Iterator[None]:
    """Pillow refuses twice its limit, which is less than a phone's camera makes. It also warns of odd metadata."""
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual


@contextmanager
def _opened(item: Item) -> Iterator[Image.Image | NDArray[Any]]:
    """An image of bytes, or else its numbers."""
    content = item.content
    try:
        if isinstance(content, np.ndarray):
            yield Image.fromarray(content) if content.dtype == np.uint8 else content
            return
        try:
            image = Image.open(io.BytesIO(content) if isinstance(content, bytes) else content)
        except UnidentifiedImageError:
            if not item.name.lower().endswith(_TIFF_ENDINGS):
                raise
            yield _deep_values(content, "TIFF")
            return
        with image:
            if _is_cut_to_bytes(image):
                yield _deep_values(content, str(image.format))
            else:
                yield np.asarray(_upright(image)) if image.mode[0] in "IF" else image
    except (OSError, ValueError, SyntaxError, RuntimeError, IndexError, Image.DecompressionBombError) as error:
        cause = "not an image in a known format" if isinstance(error, UnidentifiedImageError) else error
        if isinstance(error, IsADirectoryError):
            raise InputError(f"{item.name} is a folder. Give the image files in it, as in {item.name}/*.jpg") from None
        if item.name.lower().endswith((".heic", ".heif", ".jxl")):
            cause = "HEIC and JPEG XL files are not read, so convert all of those to JPEG or PNG"
        raise InputError(
            f"Cannot read the image {item.name}: {str(cause).rstrip('.')}. Replace or remove it."
        ) from None


def _is_cut_to_bytes(image: Image.Image) -> bool:
    """Pillow keeps only the upper 8 bits of colour, and reads unsigned 32-bit numbers as signed."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        bits = max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,)))
        return bool(bits > 8 and (image.mode[0] not in "IF" or (image.mode == "I" and bits == 32)))
    return image.format == "PNG" and image.mode[0] != "I" and any(";16" in str(tile[3]) for tile in image.tile)  # type: ignore[attr-defined]


def _deep_values(content: str | Path | bytes, file_format: str) -> NDArray[Any]:
    import imagecodecs

    stored = content if isinstance(content, bytes) else Path(content).read_bytes()
    values = np.asarray(imagecodecs.png_decode(stored) if file_format == "PNG" else imagecodecs.tiff_decode(stored))
    values = channels_to_end(values) if values.ndim == 3 else values
    if values.shape[2:] > (4,):
        raise ValueError(f"it has the shape {values.shape}, and an image has up to 4 channels")
    return values


def _upright_size(image: Image.Image) -> tuple[int, int]:
    """Height and width. EXIF's orientations 5 to 8 turn an image on its side."""
    with suppress(Exception):  # As in `_upright`.
        # Pillow's TIFF reader gives the upright size already.
        if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            return image.size
    return image.height, image.width


def _upright(image: Image.Image) -> Image.Image:
    if image.width * image.height > _FULL_JPEG_PIXELS:
        image.draft("RGB", (image.width // 8, image.height // 8))
    image.load()
    with suppress(Exception):  # Malformed EXIF data raises errors of every kind, and the pixels are fine without it.
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _as_rgb(stored: Image.Image | NDArray[Any], scale: PixelScale | None) -> Image.Image:
    image = Image.fromarray(to_bytes(stored, scale)) if isinstance(stored, np.ndarray) else _upright(stored)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
