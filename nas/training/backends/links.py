"""A block's wiring as tables on the device, so that the same kernels serve every wiring.

Nodes are cut into chunks of 32 channels: first the input's, of which the last is padded with zeros, and then one for
each layer. A link joins a source's chunk to a reader's, and has 3×3×32×32 weights.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn

from search_spaces.block_plan import BlockPlan
from search_spaces.layers import LAYERS
from search_spaces.wiring import Wiring

CHUNK = 32
TAPS = 9


def has_links(block: BlockPlan) -> bool:
    """Whether each layer is a 3×3 convolution from a concatenation to one chunk, and a ReLU."""
    convolutions = (operation for chain in block.layers for operation in chain.operations if operation.kind == "conv")
    is_plain = block.layer == LAYERS["conv-relu"] and block.join == "concat"
    return is_plain and all((each.kernel, each.stride, each.output.channels) == (3, 1, CHUNK) for each in convolutions)


class _Link(NamedTuple):
    reader: int
    source: int
    channels: int
    """Of the source's chunk, without its padding."""
    first_weight: int
    """Among the weights of all layers, end to end and channels last."""
    fan_in: int
    """The channels of all the reader's sources."""


class Neighbours(nn.Module):
    """For each chunk, its links in one direction."""

    table: Tensor
    """Rows of a link and the chunk at its other end."""

    def __init__(self, ends: Sequence[tuple[int, int]], chunks: int, device: torch.device) -> None:
        super().__init__()
        by_chunk: list[list[tuple[int, int]]] = [[] for _ in range(chunks)]
        for link, (own, other) in enumerate(ends):
            by_chunk[own].append((link, other))
        counts = [len(rows) for rows in by_chunk]
        self.spans = list(zip(accumulate(counts, initial=0), counts, strict=False))
        """Each chunk's first row, and its number of rows."""
        _hold(self, "table", torch.tensor([row for rows in by_chunk for row in rows], device=device))


class Links(nn.Module):
    ends: Tensor
    """Each link's reader and source."""
    _by_link: Tensor
    _by_layer: Tensor

    def __init__(self, wiring: Wiring, channels: int, device: torch.device) -> None:
        super().__init__()
        self.input_chunks = math.ceil(channels / CHUNK)
        self.chunks = self.input_chunks + len(wiring) - 1
        self.output_chunks = [self.input_chunks + node - 1 for node in wiring[-1] if node]
        """The layers that the transition reads."""
        links = _list_links(wiring, channels)
        ends = [(link.reader, link.source) for link in links]
        self.sources = Neighbours(ends, self.chunks, device)
        self.readers = Neighbours([(source, reader) for reader, source in ends], self.chunks, device)
        self._sizes = list({link.reader: CHUNK * TAPS * link.fan_in for link in links}.values())
        by_link, by_layer = _weight_orders(links, sum(self._sizes), device)
        _hold(self, "ends", torch.tensor(ends, device=device))
        _hold(self, "_by_link", by_link)
        _hold(self, "_by_layer", by_layer)

    def pack(self, weights: Sequence[Tensor], dtype: torch.dtype) -> Tensor:
        """The layers' weights in the order link, tap, channel, filter."""
        flat = torch.cat([weight.permute(0, 2, 3, 1).flatten() for weight in weights])
        return flat.to(dtype).index_select(0, self._by_link)

    def unpack(self, packed: Tensor) -> list[Tensor]:
        layers = packed.index_select(0, self._by_layer).split(self._sizes)
        return [layer.view(CHUNK, 3, 3, -1).permute(0, 3, 1, 2) for layer in layers]


def _hold(module: nn.Module, name: str, table: Tensor) -> None:
    """It moves with the module, and stays out of saved models."""
    module.register_buffer(name, table.int(), persistent=False)


def _list_links(wiring: Wiring, channels: int) -> list[_Link]:
    widths = [min(CHUNK, channels - start) for start in range(0, channels, CHUNK)]
    inputs, links, start = len(widths), list[_Link](), 0
    for reader, nodes in enumerate(wiring[:-1], inputs):
        sources = [chunk for node in nodes for chunk in ([inputs + node - 1] if node else range(inputs))]
        *offsets, fan_in = accumulate((widths[source] for source in sources), initial=0)
        for source, offset in zip(sources, offsets, strict=True):
            links.append(_Link(reader, source, widths[source], start + offset, fan_in))
        widths.append(CHUNK)
        start += CHUNK * TAPS * fan_in
    return links


def _weight_orders(links: Sequence[_Link], count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The indices that pack `count` weights, and those that unpack them. There are millions, so the device works."""
    _, _, channels, first_weight, fan_in = torch.tensor(links, device=device).T[..., None, None, None]
    filters = torch.arange(CHUNK, device=device)
    channel, tap = filters[:, None], torch.arange(TAPS, device=device)[:, None, None]
    places = (first_weight + (filters * TAPS + tap) * fan_in + channel).where(channel < channels, count).flatten()
    inverse = places.new_empty(count + 1).scatter_(0, places, torch.arange(len(places), device=device))
    # Padding may take any weight: it meets only zeros, and its gradients are dropped.
    return places.clamp(max=count - 1), inverse[:count]
