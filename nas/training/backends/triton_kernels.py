"""Triton kernels for the links of a block, and their launches. Nodes lie in one buffer, as chunk × pixel × channel.

No two programs write the same element, so there are no atomics and results repeat exactly. Nothing is specialised on
the wiring or the batch. Offsets into nodes have 64 bits, as large images take a buffer past 2³¹ elements.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from nas.training.backends.links import CHUNK, TAPS, Links

# The fastest of seven settings on an H100. Tiles are in pixels.
_TILE = tl.constexpr(128)
_OPTIONS = {"num_warps": 4, "num_stages": 5, "enable_fp_fusion": True}  # Triton warns if it is left open.
_WEIGHT_TILE = tl.constexpr(64)
_WEIGHT_OPTIONS = _OPTIONS | {"num_stages": 3}
_WEIGHT_PROGRAMS, _MIN_WEIGHT_STEPS = 264, 8

_CHUNK = tl.constexpr(CHUNK)
_TAP_WEIGHTS = tl.constexpr(CHUNK * CHUNK)
_LINK_WEIGHTS = tl.constexpr(TAPS * CHUNK * CHUNK)
# Triton would otherwise compile again for an integer that is 1 or a multiple of 16.
_UNSPECIALISED = ["first", "count", "column", "columns", "pixels", "height", "width", "halo"]


def forward(links: Links, nodes: Tensor, weights: Tensor, biases: Sequence[Tensor], output: Tensor) -> None:
    """Fill in the layers' chunks of `nodes`, and `output`, which is batch × height × width × channels."""
    for chunk, bias in enumerate(biases, links.input_chunks):
        _layer[(_count_tiles(output),)](
            nodes[chunk],
            bias,
            output,
            nodes,
            weights,
            links.sources.table,
            *links.sources.spans[chunk],
            *_geometry(links, chunk, output),
            **_OPTIONS,
        )


def backward(links: Links, nodes: Tensor, weights: Tensor, of_output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the input's chunks, of the packed weights and of the biases."""
    gradients, tiles = torch.empty_like(nodes), _count_tiles(of_output)
    tile_sums = nodes.new_empty(links.chunks, tiles, CHUNK, dtype=torch.float32)
    for chunk in reversed(range(links.chunks)):
        _chunk_gradient[(tiles,)](
            gradients[chunk],
            tile_sums[chunk],
            nodes[chunk],
            int(chunk >= links.input_chunks),
            of_output,
            gradients,
            weights,
            links.readers.table,
            *links.readers.spans[chunk],
            *_geometry(links, chunk, of_output),
            **_OPTIONS,
        )
    count, pixels = len(links.ends), nodes.shape[1]
    weight_tiles = triton.cdiv(pixels, _WEIGHT_TILE.value)
    steps = max(_MIN_WEIGHT_STEPS, triton.cdiv(weight_tiles, max(1, _WEIGHT_PROGRAMS // count)))
    parts = nodes.new_empty(triton.cdiv(weight_tiles, steps), len(weights), dtype=torch.float32)
    _weight_gradients[count, len(parts)](
        parts, nodes, gradients, links.ends, pixels, steps, *of_output.shape[1:3], **_WEIGHT_OPTIONS
    )
    return gradients[: links.input_chunks], parts.sum(0), tile_sums[links.input_chunks :].sum(1)


def _geometry(links: Links, chunk: int, output: Tensor) -> tuple[int, ...]:
    batch, height, width, _ = output.shape
    column = links.output_chunks.index(chunk) if chunk in links.output_chunks else -1
    return column, len(links.output_chunks), batch * height * width, height, width, _halo(width)


def _halo(width: int) -> int:
    """A tile that ends inside an image's row needs a pixel of each neighbouring tile."""
    return int(_TILE.value % width != 0)


def _count_tiles(output: Tensor) -> int:
    batch, height, width, _ = output.shape
    return int(triton.cdiv(batch * height * width, _TILE.value - 2 * _halo(width)))


@triton.jit(do_not_specialize=_UNSPECIALISED)
def _layer(
    result: tl.tensor,
    bias: tl.tensor,
    output: tl.tensor,
    nodes: tl.tensor,
    weights: tl.tensor,
    table: tl.tensor,
    first: tl.tensor,
    count: tl.tensor,
    column: tl.tensor,
    columns: tl.tensor,
    pixels: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    halo: tl.tensor,
) -> None:
    """A tile of one layer. Unless `column` is -1, it is also that one of the output's `columns` chunks."""
    pixel, is_own = _tile(pixels, halo)
    total = _convolve(nodes, weights, table + first * 2, count, pixel, pixels, height, width, False)
    total += tl.load(bias + tl.arange(0, _CHUNK))[None, :]
    total = tl.where(total < 0, 0.0, total)  # `maximum` would hide a NaN, and with it a divergence.
    if column >= 0:
        tl.store(output + column * _CHUNK + _offsets(pixel, columns), total, is_own)
    tl.store(result + _offsets(pixel, 1), total, is_own)


@triton.jit(do_not_specialize=["is_layer", *_UNSPECIALISED])
def _chunk_gradient(
    result: tl.tensor,
    tile_sums: tl.tensor,
    activations: tl.tensor,
    is_layer: tl.tensor,
    of_output: tl.tensor,
    gradients: tl.tensor,
    weights: tl.tensor,
    table: tl.tensor,
    first: tl.tensor,
    count: tl.tensor,
    column: tl.tensor,
    columns: tl.tensor,
    pixels: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    halo: tl.tensor,
) -> None:
    """A tile of one chunk's gradient before its ReLU, from those of its readers."""
    pixel, is_own = _tile(pixels, halo)
    total = _convolve(gradients, weights, table + first * 2, count, pixel, pixels, height, width, True)
    if column >= 0:
        total += tl.load(of_output + column * _CHUNK + _offsets(pixel, columns), is_own, 0.0)
    if is_layer != 0:
        # Pixels of other tiles load as zeros, which also keeps them out of the bias's gradient.
        total = tl.where(tl.load(activations + _offsets(pixel, 1), is_own, 0.0).to(tl.float32) <= 0, 0.0, total)
    tl.store(tile_sums + tl.program_id(0) * _CHUNK + tl.arange(0, _CHUNK), tl.sum(total, 0))
    tl.store(result + _offsets(pixel, 1), total, is_own)


@triton.jit
def _tile(pixels: tl.tensor, halo: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The pixels that this program reads, and which of them it writes."""
    row = tl.arange(0, _TILE)
    pixel = tl.program_id(0) * (halo * -2 + _TILE) - halo + row
    return pixel, ((row >= halo) & (row + halo < _TILE) & (pixel < pixels))[:, None]


@triton.jit
def _offsets(pixel: tl.tensor, chunks: tl.tensor) -> tl.tensor:
    """Of one chunk's channels, where each pixel has so many chunks."""
    return pixel.to(tl.int64)[:, None] * chunks * _CHUNK + tl.arange(0, _CHUNK)[None, :]


@triton.jit
def _convolve(
    nodes: tl.tensor,
    weights: tl.tensor,
    table: tl.tensor,
    count: tl.tensor,
    pixel: tl.tensor,
    pixels: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    is_transposed: tl.constexpr,
) -> tl.tensor:
    """The sum over `count` links. One load serves a row of three taps, whose sums are shifted only at the end."""
    row, channel, offsets = tl.arange(0, _TILE), tl.arange(0, _CHUNK), _offsets(pixel, 1)
    x, y, exists = pixel % width, pixel // width % height, (pixel >= 0) & (pixel < pixels)
    if is_transposed:
        matrix, next_tap = channel[:, None] + channel[None, :] * _CHUNK + (_LINK_WEIGHTS - _TAP_WEIGHTS), -_TAP_WEIGHTS
    else:
        matrix, next_tap = channel[:, None] * _CHUNK + channel[None, :], _TAP_WEIGHTS
    left = tl.zeros((_TILE, _CHUNK), tl.float32)
    middle = tl.zeros((_TILE, _CHUNK), tl.float32)
    right = tl.zeros((_TILE, _CHUNK), tl.float32)
    for step in range(count * 3):
        link, chunk = tl.load(table + step // 3 * 2), tl.load(table + step // 3 * 2 + 1).to(tl.int64)
        down = step % 3 - 1
        is_inside = exists & (y + down >= 0) & (y + down < height)
        values = tl.load(nodes + (chunk * pixels + down * width) * _CHUNK + offsets, is_inside[:, None], 0.0)
        taps = weights + link * _LINK_WEIGHTS + (down + 1) * 3 * next_tap + matrix
        left = tl.dot(values, tl.load(taps), left)
        middle = tl.dot(values, tl.load(taps + next_tap), middle)
        right = tl.dot(values, tl.load(taps + next_tap * 2), right)
    before = tl.broadcast_to(tl.maximum(row - 1, 0)[:, None], (_TILE, _CHUNK))
    after = tl.broadcast_to(tl.minimum(row + 1, _TILE - 1)[:, None], (_TILE, _CHUNK))
    middle += tl.where((x > 0)[:, None], tl.gather(left, before, 0), 0.0)
    return middle + tl.where((x < width - 1)[:, None], tl.gather(right, after, 0), 0.0)


@triton.jit(do_not_specialize=["pixels", "steps"])
def _weight_gradients(
    parts: tl.tensor,
    nodes: tl.tensor,
    gradients: tl.tensor,
    ends: tl.tensor,
    pixels: tl.tensor,
    steps: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """One link over `steps` tiles. Three sideways shifts of the source, by three upright ones of the reader, give all
    nine taps in one product. A fourth shift only fills the product to a power of two.

    The loop divides by the image's sides, so they are compiled in.
    """
    link, part = tl.program_id(0), tl.program_id(1)
    reader, source = tl.load(ends + link * 2).to(tl.int64), tl.load(ends + link * 2 + 1).to(tl.int64)
    row, lane = tl.arange(0, _WEIGHT_TILE)[:, None], tl.arange(0, 4 * _CHUNK)
    shift, channel = (lane // _CHUNK - 1)[None, :], (lane % _CHUNK)[None, :]
    sideways, upright = (row - 1) * _CHUNK + lane[None, :], (row - shift * width) * _CHUNK + channel
    total = tl.zeros((4 * _CHUNK, 4 * _CHUNK), tl.float32)
    for step in range(steps):
        start = (part * steps + step) * _WEIGHT_TILE
        pixel = start + row
        x, y, is_used = pixel % width + shift, pixel // width % height - shift, (pixel < pixels) & (shift < 2)
        values = tl.load(nodes + (source * pixels + start) * _CHUNK + sideways, is_used & (x >= 0) & (x < width), 0.0)
        errors = tl.load(
            gradients + (reader * pixels + start) * _CHUNK + upright, is_used & (y >= 0) & (y < height), 0.0
        )
        total = tl.dot(tl.trans(values), errors, total)
    offsets = (shift + 1) * 3 * _TAP_WEIGHTS + lane[:, None] * _CHUNK + channel
    is_tap = (lane < 3 * _CHUNK)[:, None] & (shift < 2)
    tl.store(parts + (part * tl.num_programs(0) + link) * _LINK_WEIGHTS + offsets, total, is_tap)
