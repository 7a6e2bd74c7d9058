"""The published networks and our own, by name."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from search_spaces.architecture import Architecture, Block, Stem
from search_spaces.errors import InputError, look_up
from search_spaces.file_kinds import expecting
from search_spaces.layers import LayerKind
from search_spaces.outside import Network, names_outside_model
from search_spaces.wiring import FAMILIES, wire

ArchitectureLike = Architecture | str | Path
"""An architecture, a preset's name, or the path of a JSON file."""
_WANTED = "an architecture. Give a preset's name or a JSON file, such as the architecture.json in a run's folder"


def _shortnet(family: str, depths: Sequence[int], last_transition: int | None = None) -> Architecture:
    stem = Stem(channels=64, kernel=7)
    channels, blocks = stem.channels, []
    for layers in depths:
        blocks.append(Block(sources=wire(FAMILIES[family], layers), growth=32).compressed(channels, 0.5))
        channels = blocks[-1].transition or 0
    if last_transition:
        blocks[-1] = blocks[-1].model_copy(update={"transition": last_transition})
    return Architecture(layer="conv-relu", stem=stem, blocks=tuple(blocks), head="flatten")


def _densenet(depths: Sequence[int], growth: int, *, bc: bool, imagenet: bool = False) -> Architecture:
    channels = 2 * growth if bc else 16
    stem = Stem(channels=channels, kernel=7, stride=2, pool=True) if imagenet else Stem(channels=channels, kernel=3)
    blocks = []
    for number, layers in enumerate(depths, 1):
        block = Block(sources=wire(FAMILIES["densenet"], layers), growth=growth, bottleneck=4 if bc else 0)
        blocks.append(block.compressed(channels, 0.5 if bc else 1) if number < len(depths) else block)
        channels = blocks[-1].transition or 0
    return Architecture(layer="bn-relu-conv", stem=stem, blocks=tuple(blocks), head="pool")


def _resnet(layer: LayerKind, units: int, widths: Sequence[int]) -> Architecture:
    """DenseNet's wiring, summed."""
    wiring = wire(FAMILIES["densenet"], units)
    blocks = (Block(sources=wiring, growth=width, join="add", stride=2 if n else 1) for n, width in enumerate(widths))
    return Architecture(layer=layer, stem=Stem(channels=16, kernel=3), blocks=tuple(blocks), head="pool")


def _compact_tiny() -> Architecture:
    """Found by version 0.1.0's space compact."""
    widths = (24, 40, 120, 120)
    blocks = tuple(Block(sources=((0,), (1,)), growth=width, transition=width) for width in widths)
    return Architecture(layer="conv-bn-relu", stem=Stem(channels=40, kernel=4, stride=2), blocks=blocks, head="flatten")


def _compact_accurate() -> Architecture:
    """Found by the space compact-deep, and then made twice as wide."""
    shapes = ((1, 40, 56), (2, 80, 144), (2, 112, 248), (2, 176, None))
    blocks = tuple(
        Block(sources=wire(FAMILIES["densenet"], layers), growth=growth, transition=transition)
        for layers, growth, transition in shapes
    )
    return Architecture(layer="conv-bn-relu", stem=Stem(channels=48, kernel=3), blocks=blocks, head="pool")


def _compact(stem: Stem, depths: Sequence[int], widths: Sequence[int]) -> Architecture:
    """The kind of network that the space compact finds: residual blocks of separable layers, parted by pools."""
    blocks = tuple(
        Block(sources=wire(FAMILIES["dense"], layers), growth=width, join="add", pool=number < len(depths))
        for number, (layers, width) in enumerate(zip(depths, widths, strict=True), 1)
    )
    return Architecture(layer="separable", stem=stem, blocks=blocks, head="pool")


_DEPTHS_43, _DEPTHS_53 = (8, 10, 12, 8), (10, 12, 16, 8)

PRESETS: dict[str, Callable[[], Architecture]] = {
    "baseline-43": partial(_shortnet, "dense", _DEPTHS_43),
    "shortnet1-43": partial(_shortnet, "parity", _DEPTHS_43, last_transition=128),
    "shortnet2-43": partial(_shortnet, "power-of-two", _DEPTHS_43),
    "baseline-53": partial(_shortnet, "dense", _DEPTHS_53),
    "shortnet1-53": partial(_shortnet, "parity", _DEPTHS_53, last_transition=128),
    "shortnet2-53": partial(_shortnet, "power-of-two", _DEPTHS_53),
    "densenet-40-12": partial(_densenet, (12,) * 3, 12, bc=False),
    "densenet-100-12": partial(_densenet, (32,) * 3, 12, bc=False),
    "densenet-100-24": partial(_densenet, (32,) * 3, 24, bc=False),
    "densenet-bc-100-12": partial(_densenet, (16,) * 3, 12, bc=True),
    "densenet-bc-250-24": partial(_densenet, (41,) * 3, 24, bc=True),
    "densenet-bc-190-40": partial(_densenet, (31,) * 3, 40, bc=True),
    "densenet-121": partial(_densenet, (6, 12, 24, 16), 32, bc=True, imagenet=True),
    "densenet-169": partial(_densenet, (6, 12, 32, 32), 32, bc=True, imagenet=True),
    "densenet-201": partial(_densenet, (6, 12, 48, 32), 32, bc=True, imagenet=True),
    "densenet-264": partial(_densenet, (6, 12, 64, 48), 32, bc=True, imagenet=True),
    "resnet-164": partial(_resnet, "preact-bottleneck", 18, (64, 128, 256)),
    "wrn-16-8": partial(_resnet, "preact-basic", 2, (128, 256, 512)),
    "wrn-28-10": partial(_resnet, "preact-basic", 4, (160, 320, 640)),
    "compact-nano": partial(_compact, Stem(channels=32, kernel=4, stride=2), (1, 1, 2), (48, 80, 152)),
    "compact-small": partial(_compact, Stem(channels=40, kernel=3), (1, 1, 2, 3), (56, 112, 160, 280)),
    "compact-medium": partial(_compact, Stem(channels=32, kernel=3), (2, 3, 4, 3), (48, 120, 224, 344)),
    "compact-tiny": _compact_tiny,
    "compact-accurate": _compact_accurate,
}

PRESET_TRAININGS = {
    "compact-nano": ("light", 120),
    "compact-small": ("long", 96),
    "compact-medium": ("long", 40),
    "compact-tiny": ("fast", 40),
    "compact-accurate": ("long", 28),
}
"""The recipe and the epochs with which a preset is retrained by default."""


class Published(NamedTuple):
    """The ShortNet paper's Table II: best test epoch of 200, and 100 images on an RTX 3050."""

    cifar10_error: float
    svhn_error: float
    cifar10_ms: float
    mega_flops: float


PUBLISHED = {
    "baseline-43": Published(14.00, 5.95, 72.83, 509.38),
    "shortnet1-43": Published(13.59, 5.65, 61.17, 374.00),
    "shortnet2-43": Published(14.09, 5.48, 52.48, 256.44),
    "baseline-53": Published(13.38, 5.92, 94.25, 783.20),
    "shortnet1-53": Published(13.36, 5.63, 71.19, 536.76),
    "shortnet2-53": Published(14.08, 6.59, 58.14, 334.76),
}


def resolve_architecture(arch: ArchitectureLike) -> Architecture:
    """The architecture meant, with a name: its own, its file's, or one from its graph."""
    if isinstance(arch, str) and arch in PRESETS:
        return PRESETS[arch]().named(arch)
    if names_outside_model(arch):
        raise InputError(f"{arch} is a model from outside, and has no wiring. To compare with it, give --pin {arch}.")
    if isinstance(arch, Architecture):
        architecture = arch
    elif (path := Path(arch).expanduser()).suffix.lower() == ".json" or path.is_file():
        with expecting(path, ".json", _WANTED):
            architecture = Architecture.read(path)
        architecture = architecture.named(
            architecture.name or re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", path.stem[:100])
        )
    else:
        with expecting(path, ".json", _WANTED):
            return look_up("preset", str(arch), PRESETS)().named(str(arch))
    # An edited copy must not pass for the network that it was copied from.
    if not architecture.name or architecture.name in PRESETS or re.fullmatch("net-[0-9a-f]{8}", architecture.name):
        return architecture.named(name_from_key(architecture.key))
    return architecture


def distinct_by_name(architectures: Iterable[Network]) -> tuple[Network, ...]:
    """One architecture may have several names, but a name means one architecture."""
    by_name: dict[str, Network] = {}
    for architecture in architectures:
        if by_name.setdefault(architecture.name, architecture).key != architecture.key:
            raise InputError(f"Two different architectures are called '{architecture.name}'. Rename one.")
    return tuple(by_name.values())


def name_from_key(key: str) -> str:
    """The name of the preset with this graph, or else one made from the key."""
    return _preset_names().get(key) or f"net-{key[:8]}"


@cache
def _preset_names() -> dict[str, str]:
    return {make().key: name for name, make in PRESETS.items()}
