"""An architecture: a graph and its sizes, with every reader's sources written out."""

import hashlib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer, model_validator

from search_spaces.documents import Document, Value
from search_spaces.errors import InputError
from search_spaces.layers import Join, LayerKind
from search_spaces.wiring import Wiring, count_links, family_of

MAX_BLOCKS = 8
MAX_LAYERS = 128
MAX_CHANNELS = 8192
MAX_STEM_STRIDE = 16
MAX_NAME_LENGTH = 100
_LATER_FIELDS = {"pool": False, "stride": 1, "join": "concat", "layer": None}
_COST_KEYS = ("params", "macs", "activation_bytes", "traffic_bytes", "operations")

Channels = Annotated[int, Field(ge=1, le=MAX_CHANNELS)]
HeadKind = Literal["flatten", "pool"]


class Stem(Value):
    """The first convolution. `pool` adds the 3×3 max pool of the ImageNet DenseNets."""

    channels: Channels = 64
    kernel: int = Field(7, ge=1, le=32)
    stride: int = Field(1, ge=1, le=MAX_STEM_STRIDE)
    pool: bool = False


class Block(Value):
    """Wired layers, and the width of the transition after them, if there is one."""

    sources: Wiring = Field(min_length=2, max_length=MAX_LAYERS + 1)
    growth: Channels | tuple[Channels, ...] = 32
    bottleneck: int = Field(0, ge=0, le=8)
    transition: Channels | None = None
    pool: bool = False
    """Whether it ends in a pool also without a transition."""
    stride: Literal[1, 2] = 1
    """Of its first layer."""
    join: Join = "concat"
    layer: LayerKind | None = None
    """In place of the architecture's."""

    @model_serializer(mode="wrap")
    def _without_unused_fields(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So a block that needs none of them is written as version 0.1.0 can read it."""
        return {key: value for key, value in serialise(self).items() if _LATER_FIELDS.get(key, ...) != value}

    @field_validator("sources")
    @classmethod
    def _check_wiring(cls, wiring: Wiring) -> Wiring:
        for reader, sources in enumerate(wiring, 1):
            if not sources:
                raise ValueError(f"reader {reader} has no sources. Give it at least one.")
            if min(sources) < 0 or max(sources) >= reader:
                raise ValueError(
                    f"reader {reader} reads {list(sources)}, but only nodes 0 to {reader - 1} come before it."
                )
        if unread := set(range(len(wiring))).difference(*wiring):
            raise ValueError(f"no reader reads layer {min(unread)}. Link it to a later reader, or remove it.")
        return tuple(tuple(sorted(set(sources))) for sources in wiring)

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if len(self.widths) != self.layers:
            raise ValueError(f"growth lists {len(self.widths)} widths for {self.layers} layers.")
        return self

    @property
    def layers(self) -> int:
        return len(self.sources) - 1

    @property
    def widths(self) -> tuple[int, ...]:
        """The channels of nodes 1 to L."""
        return (self.growth,) * self.layers if isinstance(self.growth, int) else self.growth

    @property
    def description(self) -> str:
        """Such as "densenet wiring, 10 links, added, width 64, a pool"."""
        widths = "/".join(map(str, self.widths if len(set(self.widths)) > 1 else self.widths[:1]))
        parts = [
            f"{family_of(self.sources) or 'unnamed'} wiring",
            f"{count_links(self.sources)} links",
            self.layer and f"{self.layer} layers",
            {"concat": "growth", "add": "added, width", "gate": "gated, width"}[self.join] + f" {widths}",
            self.stride > 1 and f"stride {self.stride}",
            f"a transition to {self.transition}" if self.transition else "a pool" if self.pool else "no transition",
        ]
        return ", ".join(str(part) for part in parts if part)

    def output_channels(self, input_channels: int) -> int:
        """The channels that the last reader gets."""
        channels = (input_channels, *self.widths)
        if self.join != "concat":
            return self.widths[-1]
        return sum(channels[source] for source in self.sources[-1])

    def compressed(self, input_channels: int, compression: float) -> Self:
        """This block with a transition that keeps a share (DenseNet's θ) of what it reads."""
        kept = int(self.output_channels(input_channels) * compression + 1e-9)
        return self.model_copy(update={"transition": max(1, kept)})


class Architecture(Document):
    """A whole network but for its image size and number of classes."""

    name: str = Field("", max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f\x7f]*$")
    layer: LayerKind = "conv-relu"
    stem: Stem = Field(default_factory=Stem)
    blocks: tuple[Block, ...] = Field(min_length=1, max_length=MAX_BLOCKS)
    head: HeadKind = "flatten"

    @classmethod
    def parse(cls, fields: Any, origin: object) -> Self:
        """The costs that `show --json` adds are passed over, so that its output can be edited and given back."""
        if isinstance(fields, dict) and "source" in fields:
            raise InputError(f"{origin} has no wiring. It names a model from outside: give {fields['source']} itself.")
        if isinstance(fields, dict):
            fields = {key: value for key, value in fields.items() if key not in _COST_KEYS}
        return super().parse(fields, origin)

    @property
    def key(self) -> str:
        """The identity: equal for equal graphs and sizes, whatever their names or settings."""
        return self._digest(self.blocks[-1].transition)

    @property
    def twin_key(self) -> str:
        """The identity but for the last transition's width, which ShortNet1 alone does not halve."""
        return self._digest(None)

    @property
    def family(self) -> str:
        """The published family that all blocks share, or else "other"."""
        return family_of(*(block.sources for block in self.blocks)) or "other"

    @property
    def layer_kinds(self) -> tuple[LayerKind, ...]:
        """Of each block. The stem follows the first, and the head the last."""
        return tuple(block.layer or self.layer for block in self.blocks)

    def named(self, name: str) -> Self:
        return self.model_copy(update={"name": name})

    def to_json(self) -> str:
        """Laid out for editing: each reader's sources on one line."""
        text = self.model_dump_json(indent=2)
        return re.sub(r"\[\n([\d,\s]+)\]", lambda numbers: f"[{' '.join(numbers[1].split())}]", text) + "\n"

    def _digest(self, last_transition: int | None) -> str:
        # Stored records are keyed by this digest: its text must never change.
        stem, kinds = self.stem, self.layer_kinds
        parts: list[Any] = [kinds[0], self.head, stem.channels, stem.kernel, stem.stride, stem.pool]
        parts += [(block.sources, block.widths, block.bottleneck) for block in self.blocks]
        parts += [*(block.transition for block in self.blocks[:-1]), last_transition]
        for number, (block, kind) in enumerate(zip(self.blocks, kinds, strict=True)):
            # A later field counts only where it changes the graph, so that older keys stay.
            later = {
                "layer": kind != kinds[0] and kind,
                "join": block.join != "concat"
                and (max(map(len, block.sources)) > 1 or block.stride > 1)
                and block.join,
                "pool": block.pool and not block.transition,
                "stride": block.stride > 1 and block.stride,
            }
            parts += [(number, name, value) for name, value in later.items() if value]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
