"""Bringing any architecture to one number of MACs, so that unlike graphs can be compared."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache

from search_spaces.architecture import MAX_CHANNELS, Architecture
from search_spaces.costs import count_costs
from search_spaces.errors import InputError
from search_spaces.shapes import Shape
from search_spaces.widths import fit_factor, widths_of, with_widths

TOLERANCE = 0.03
_AIM = 0.01

_Widths = tuple[int, ...]


def is_at_cost(macs: int, wanted: float) -> bool:
    return abs(macs / wanted - 1) <= TOLERANCE


@lru_cache(maxsize=1024)  # Many settings of a space give one graph.
def scale_to_macs(architecture: Architecture, macs: float, num_classes: int, image: Shape) -> Architecture:
    """The same graph and proportions, within `TOLERANCE` of `macs`. Its widths can be any whole numbers."""
    given = widths_of(architecture)

    @cache
    def share(widths: _Widths) -> float:
        return count_costs(with_widths(architecture, widths), num_classes, image).macs / macs

    def scaled(factor: float) -> _Widths:
        return tuple(_allowed(round(width * factor)) for width in given)

    widths = scaled(fit_factor(lambda factor: share(scaled(factor)), _AIM))
    # Equal widths stay equal if they can: a sum of unequal ones needs a projection.
    equals = [{place for place, width in enumerate(given) if width == value} for value in sorted(set(given))]
    widths = _refine(widths, equals, share, _AIM)
    widths = _refine(widths, [{place} for place in range(len(given))], share, TOLERANCE)
    if abs(share(widths) - 1) > TOLERANCE:
        raise InputError(
            f"No widths bring {architecture.name or 'this network'} within {TOLERANCE:.0%} of {macs:,.0f} MACs on "
            f"{image.label} images: the nearest give {share(widths) * macs:,.0f}. Change --at-macs."
        )
    return with_widths(architecture, widths)


def _refine(
    widths: _Widths, groups: Sequence[Collection[int]], share: Callable[[_Widths], float], tolerance: float
) -> _Widths:
    """Move one group of widths at a time by a channel, for as long as that comes nearer."""

    def miss(tried: _Widths) -> float:
        return abs(share(tried) - 1)

    while miss(widths) > tolerance:
        step = 1 if share(widths) < 1 else -1
        moves = (tuple(_allowed(w + step * (place in group)) for place, w in enumerate(widths)) for group in groups)
        if miss(nearest := min(moves, key=miss)) >= miss(widths):
            break
        widths = nearest
    return widths


def _allowed(width: int) -> int:
    return min(max(1, width), MAX_CHANNELS)
