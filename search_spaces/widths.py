"""Making networks wider or narrower."""

import math
from collections.abc import Callable, Sequence
from itertools import islice

from search_spaces.architecture import Architecture
from search_spaces.presets import name_from_key

_MAX_FITTING_STEPS = 6


def scale_channels(channels: int, factor: float, multiple: int | None = None) -> int:
    """Vector units waste work on widths that are not multiples of 8, and most on narrow ones."""
    multiple = multiple or (8 if channels * factor > 20 else 4)
    return multiple * max(1, round(channels * factor / multiple))


def widths_of(architecture: Architecture) -> tuple[int, ...]:
    """The stem's, and then for each block those of its layers and its transition."""
    widths = (width for block in architecture.blocks for width in (*block.widths, block.transition) if width)
    return architecture.stem.channels, *widths


def with_widths(architecture: Architecture, widths: Sequence[int]) -> Architecture:
    """The same graph with other widths, in the order of `widths_of`. They are not checked."""
    left, blocks = iter(widths), []
    stem = architecture.stem.model_copy(update={"channels": next(left)})
    for block in architecture.blocks:
        own = tuple(islice(left, block.layers))
        growth = own if len(set(own)) > 1 else own[0]
        blocks.append(block.model_copy(update={"growth": growth, "transition": block.transition and next(left)}))
    return architecture.model_copy(update={"stem": stem, "blocks": tuple(blocks)})


def widen(architecture: Architecture, factor: float) -> Architecture:
    """The same graph with every width scaled, and so about `factor` squared times the MACs and parameters."""
    scaled = with_widths(architecture, [scale_channels(width, factor) for width in widths_of(architecture)])
    widened = Architecture.parse(scaled.model_dump(), f"{architecture.name}, {factor:g} times as wide")
    return widened.named(name_from_key(widened.key))


def fit_factor(share_at: Callable[[float], float], tolerance: float) -> float:
    """The factor on all widths that comes nearest to a cost. `share_at` gives a factor's MACs over those wanted."""
    factor, misses = 1.0, {}
    for _ in range(_MAX_FITTING_STEPS):
        share = share_at(factor)
        misses[factor] = abs(share - 1)
        if misses[factor] <= tolerance:
            break
        factor /= math.sqrt(share)  # MACs grow nearly as the square of the widths.
    return min(misses, key=misses.__getitem__)
