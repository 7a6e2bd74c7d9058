"""How far two images are from being copies: 1 less the correlation of their detail, at the best alignment.

Detail is a thumbnail less its blur, because any two photos of a thing under a sky agree in the blur.
All alignments of a pair come from one product of spectra.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nas.data.grouping.threads import map_chunks
from nas.data.images import THUMBNAIL_SIZE, Indices, Pixels

Floats = NDArray[np.float32]

_SIDE = THUMBNAIL_SIZE
_PERIOD = _SIDE + 4  # Padding, so that a shifted image does not wrap round.
_SHIFTS = np.arange(-3, 3.1, 0.5)
_HIGHEST_FREQUENCY = 8
_BACKGROUND_BLUR, _ALIASING_BLUR = 2.0, 0.5
_FLAT_ENERGY = _SIDE**2 * 0.5**2
"""Detail of half a grey level is rounding, and images that have no more are like nothing."""
_LUMA = np.array([[0.299, 0.587, 0.114]], np.float32)
_AT_ONCE = 512


class Warp(NamedTuple):
    """A way in which one copy differs from another, besides a shift and its lighting."""

    mirrored: bool = False
    degrees: int = 0
    zoom: float = 1


USUAL_WARPS = (Warp(), Warp(mirrored=True))
TURNS = tuple(Warp(mirrored, degrees) for mirrored in (False, True) for degrees in (90, 180, 270))
TILTS = tuple(Warp(mirrored, degrees) for mirrored in (False, True) for degrees in (10, -10, 20, -20, 30, -30))
ZOOMS = tuple(Warp(mirrored, 0, zoom) for mirrored in (False, True) for zoom in (0.83, 1.2))
ALL_WARPS = USUAL_WARPS + TURNS + TILTS + ZOOMS


def distances(thumbnails: Pixels, pairs: Indices, warps: Sequence[Warp] = USUAL_WARPS) -> Floats:
    """A row for each pair and a column for each warp: 0 for copies, and about 0.6 for unrelated photos."""

    def compare(chunk: slice) -> Floats:
        first, second = (_planes(thumbnails[members]) for members in pairs[chunk].T)
        if first.shape[1] > 1 and (is_mixed := _is_grey(first) != _is_grey(second)).any():
            for planes in (first, second):
                planes[is_mixed] = _LUMA @ planes[is_mixed]
        spectra, energies = _analyse(first, Warp())
        found = np.empty((len(first), len(warps)), np.float32)
        for column, warp in enumerate(warps):
            other_spectra, other_energies = _analyse(second, warp)
            products = (spectra * other_spectra.conj()).sum(1).view(np.float32) @ _to_shifts()
            found[:, column] = 1 - (products / np.sqrt(energies * other_energies[:, ::-1])).max(1)
        return found.clip(0)

    return np.concatenate([np.empty((0, len(warps)), np.float32), *map_chunks(compare, len(pairs), _AT_ONCE)])


def descriptors(thumbnails: Pixels) -> Floats:
    """Unit vectors that shifts, mirrors, quarter turns and lighting hardly change: the strength of each frequency."""
    opponent_colours = np.array([3 * _LUMA[0], [2, -2, 0], [1, 1, -2], [0, 2, -2]], np.float32)
    taper = np.hanning(_SIDE + 4)[2:-2]
    to_spectrum = _as_real((_to_detail(Warp()) * np.outer(taper, taper).ravel()) @ _to_spectrum())
    _, orbits = np.unique(np.sort(np.abs(_frequencies())), axis=0, return_inverse=True)
    fold = np.eye(orbits.max() + 1, dtype=np.float32)[orbits]

    def describe(chunk: slice) -> Floats:
        planes = opponent_colours @ _planes(thumbnails[chunk])
        strengths = np.abs((planes.reshape(-1, _SIDE**2) @ to_spectrum).view(np.complex64))
        # In units of the brightness's strength, so that its part is the same for a grey copy.
        folded = np.sqrt(strengths @ fold).reshape(len(planes), -1)
        return np.asarray(folded / (np.linalg.norm(folded[:, : fold.shape[1]], axis=1, keepdims=True) + 1e-6))

    described = np.concatenate(list(map_chunks(describe, len(thumbnails), _AT_ONCE)))
    described -= described.mean(0)
    return _unit(described / (described.std(0) + described.std() / 4 + 1e-6))


def _is_grey(planes: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.abs(planes[:, 0, ::8] - planes[:, 2, ::8]).max(1) <= 2)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6))


def _planes(thumbnails: Pixels) -> Floats:
    return thumbnails.reshape(len(thumbnails), _SIDE**2, -1).transpose(0, 2, 1).astype(np.float32, order="C")


def _analyse(planes: Floats, warp: Warp) -> tuple[NDArray[np.complex64], Floats]:
    """The spectrum of each colour's detail, and the detail's energy in the part that overlaps at each shift."""
    detail = planes.reshape(-1, _SIDE**2) @ _to_detail(warp)
    spectra = (detail @ _to_real_spectrum()).view(np.complex64).reshape(*planes.shape[:2], -1)
    return spectra, np.square(detail).reshape(planes.shape).sum(1) @ _to_overlaps() + planes.shape[1] * _FLAT_ENERGY


@cache
def _to_detail(warp: Warp) -> Floats:
    def blur(width: float) -> NDArray[np.float64]:
        weights = np.exp(-0.5 * (np.subtract.outer(range(_SIDE), range(_SIDE)) / width) ** 2)
        return np.kron(*[weights / weights.sum(0)] * 2)

    centre, angle = (_SIDE - 1) / 2, np.radians(warp.degrees)
    row, column = (np.indices((_SIDE, _SIDE)).reshape(2, -1) - centre) / warp.zoom
    column = -column if warp.mirrored else column
    sources = (row * np.cos(angle) - column * np.sin(angle), row * np.sin(angle) + column * np.cos(angle))
    rows, columns = (_tent(np.arange(_SIDE)[:, None] - (centre + along).clip(0, _SIDE - 1)) for along in sources)
    resampling = (rows[:, None] * columns[None]).reshape(_SIDE**2, -1)
    return np.asarray(resampling @ (blur(_ALIASING_BLUR) - blur(_BACKGROUND_BLUR)), np.float32)


def _tent(offsets: NDArray[np.float64]) -> NDArray[np.float64]:
    return (1 - np.abs(offsets)).clip(0)


@cache
def _frequencies() -> Indices:
    """Half of the plane: the spectrum of a real image says the same in the other."""
    reach = range(-_HIGHEST_FREQUENCY, _HIGHEST_FREQUENCY + 1)
    return np.array([f for f in product(reach, reach) if f > (0, 0) and np.hypot(*f) <= _HIGHEST_FREQUENCY + 0.5])


def _waves(places: NDArray[np.float64]) -> NDArray[np.complex128]:
    return np.asarray(np.exp(-2j * np.pi / _PERIOD * np.array(list(product(places, places))) @ _frequencies().T))


def _as_real(matrix: NDArray[np.complex128]) -> Floats:
    return np.ascontiguousarray(matrix, np.complex64).view(np.float32)


def _to_spectrum() -> NDArray[np.complex128]:
    return _waves(np.arange(_SIDE, dtype=float))


@cache
def _to_real_spectrum() -> Floats:
    return _as_real(_to_spectrum())


@cache
def _to_shifts() -> Floats:
    return _as_real(_waves(_SHIFTS) * 2 / _PERIOD**2).T


@cache
def _to_overlaps() -> Floats:
    partners = np.arange(_SIDE)[:, None] - _SHIFTS
    inside = np.minimum(partners + 1, _SIDE - partners).clip(0, 1)
    return np.kron(inside, inside).astype(np.float32)
