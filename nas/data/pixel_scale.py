"""Bringing pixels of more than 8 bits, and floating-point ones, to bytes without losing their contrast."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nas.data.description import PixelScale
from nas.data.images import Pixels

_USUAL_WHITES = (1, 255, 65535)
_OUTLIERS = 0.001
_PADDING_GAP, _MIN_LEVELS = 10, 16
_SAMPLED_VALUES = 2**16


class PixelRange(NamedTuple):
    """Of one image. `low` and `high` pass over a few outliers, such as a sensor's stuck pixels."""

    least: float
    low: float
    high: float
    most: float
    is_whole: bool


def range_of(values: NDArray[Any]) -> PixelRange:
    colours = _colours(values).ravel()
    finite = np.sort(colours[np.isfinite(colours)]) if len(colours) <= _SAMPLED_VALUES else _sample(colours)
    if not len(finite):
        raise ValueError("none of its pixels is a finite number")
    finite = _without_padding(finite)
    edge = int(np.ceil(_OUTLIERS * len(finite))) % len(finite)
    least, low, high, most = (float(finite[place]) for place in (0, edge, -1 - edge, -1))
    return PixelRange(least, low, high, most, values.dtype.kind != "f")


def fit_scale(ranges: Sequence[PixelRange]) -> PixelScale:
    """A usual range where the images fill at least half of it, and otherwise their own."""
    leasts, lows, highs, mosts, whole = np.array(ranges, float).T
    least, most = leasts.min(), mosts.max()
    low, high = np.quantile(lows, 0.01, method="higher"), np.quantile(highs, 0.99, method="lower")
    if high <= low or 2 * (high - low) >= most - least:
        low, high = least, most
    for white in _USUAL_WHITES:
        are_bytes = whole.all() and white == 255 and most > 1
        if least >= 0 and most <= white and (are_bytes or 2 * (high - low) >= white):
            return PixelScale(black=0, white=white)
    return PixelScale(black=low, white=high if high > low else low + 1)


def to_bytes(values: NDArray[Any], scale: PixelScale | None) -> Pixels:
    """Without a scale, whole numbers are taken for 16-bit ones, and others must lie from 0 to 1."""
    if scale is None and values.dtype.kind == "f" and not 0 <= values.min() <= values.max() <= 1:
        raise ValueError("its pixels are floating-point numbers beyond 0 to 1, unlike those of the training images")
    scale = scale or PixelScale(black=0, white=1 if values.dtype.kind == "f" else 65535)
    span = scale.white - scale.black
    scaled = np.subtract(values, scale.black, dtype=float).clip(0, span).astype(np.float32) * (255 / span)
    if _has_alpha(values):
        opaque = next((white for white in _USUAL_WHITES if values[..., -1].max() <= white), _USUAL_WHITES[-1])
        scaled[..., -1] = values[..., -1] * (255 / opaque)
    return np.asarray(np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8))


def _without_padding(ordered: NDArray[Any]) -> NDArray[Any]:
    """One value far below or above all others, such as -9999 or -32768, marks where there is no data."""
    distinct = np.unique(ordered).astype(float)
    if len(distinct) < _MIN_LEVELS:
        return ordered
    gap = _PADDING_GAP * (distinct[-2] - distinct[1])
    return np.asarray(ordered[(ordered >= distinct[1] - gap) & (ordered <= distinct[-2] + gap)])


def _sample(colours: NDArray[Any]) -> NDArray[Any]:
    finite = colours[np.isfinite(colours)]
    ends = [finite.min(), finite.max()] if len(finite) else []
    return np.sort(np.append(finite[:: len(colours) // _SAMPLED_VALUES | 1], ends))


def _has_alpha(values: NDArray[Any]) -> bool:
    return values.shape[2:] in ((2,), (4,))


def _colours(values: NDArray[Any]) -> NDArray[Any]:
    return values[..., :-1] if _has_alpha(values) else values
