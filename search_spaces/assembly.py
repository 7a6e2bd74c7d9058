"""The architecture that one value for each setting gives."""

from typing import Any

from search_spaces.architecture import MAX_CHANNELS, Architecture, Block, Stem
from search_spaces.errors import InputError
from search_spaces.widths import scale_channels
from search_spaces.wiring import Wiring, harmonic_widths


def assemble(
    network: dict[str, Any], blocks: list[dict[str, Any]], wirings: list[Wiring], width: float | None, stride: int
) -> Architecture:
    """`width` is a factor on all widths, and `stride` one on the stem's stride."""

    def scaled(channels: int) -> int:
        return channels if width is None else scale_channels(channels, width, network["width_multiple"])

    channels = scaled(network["stem_channels"])
    kernel = (network["stem_kernel"] or network["stem_stride"] + 2) + network["stem_stride"] * (stride - 1)
    fields = {"channels": channels, "kernel": kernel, "stride": network["stem_stride"] * stride}
    stem = Stem.parse(fields | {"pool": network["stem_pool"]}, "The stem")
    built = []
    for number, (settings, wiring) in enumerate(zip(blocks, wirings, strict=True), 1):
        growth: int | tuple[int, ...] = scaled(settings["growth"])
        if settings["widening"] > 1:
            growth = harmonic_widths(settings["layers"], scaled(settings["growth"]), settings["widening"])
        kinds = {key: settings[key] for key in ("bottleneck", "join", "layer")}
        block = Block.parse({"sources": wiring, "growth": growth, **kinds}, "A block")
        is_halved = number < len(blocks) or network["last_transition"]
        if is_halved and settings["pool"]:
            block, channels = block.model_copy(update={"pool": True}), block.output_channels(channels)
        elif is_halved:
            kept = block.compressed(channels, settings["compression"]).transition or 0
            channels = scaled(settings["transition"]) if settings["transition"] else kept
            if channels > MAX_CHANNELS:
                raise InputError(
                    f"A transition may have {MAX_CHANNELS:,} channels, not {channels:,}. Lower compression."
                )
            block = block.model_copy(update={"transition": channels})
        built.append(block)
    return Architecture(layer=network["layer"], stem=stem, blocks=tuple(built), head=network["head"])
