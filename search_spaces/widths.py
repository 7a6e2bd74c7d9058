"""Making networks wider or narrower."""

from search_spaces.architecture import Architecture
from search_spaces.presets import name_from_key


def scale_channels(channels: int, factor: float) -> int:
    """Vector units waste work on widths that are not multiples of 8, and most on narrow ones."""
    multiple = 8 if channels * factor > 20 else 4
    return multiple * max(1, round(channels * factor / multiple))


def widen(architecture: Architecture, factor: float) -> Architecture:
    """The same graph with every width scaled, and so about `factor` squared times the MACs and parameters."""
    fields = architecture.model_dump()
    fields["stem"]["channels"] = scale_channels(architecture.stem.channels, factor)
    for block, written in zip(architecture.blocks, fields["blocks"], strict=True):
        widths = tuple(scale_channels(width, factor) for width in block.widths)
        written["growth"] = widths[0] if isinstance(block.growth, int) else widths
        written["transition"] = block.transition and scale_channels(block.transition, factor)
    widened = Architecture.parse(fields, f"{architecture.name}, {factor:g} times as wide")
    return widened.named(name_from_key(widened.key))
