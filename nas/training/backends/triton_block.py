"""A second way to run a block, for training on a GPU: its layers as Triton kernels, which concatenate nothing."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import Function, once_differentiable
from torch.nn import functional

from nas.models.builder import WiredBlock, concatenate
from nas.training.backends import triton_kernels
from nas.training.backends.links import CHUNK, Links


class TritonBlock(nn.Module):
    """Has the weights of the block that it stands in for, under the same names.

    The kernels take features of `dtype` in training. All else, such as scoring, is left to that block.
    """

    def __init__(self, block: WiredBlock, dtype: torch.dtype) -> None:
        super().__init__()
        self.entry, self.layers, self.transition = block.entry, block.layers, block.transition
        self._plain, self._dtype, self._passes_input_on = block.forward, dtype, 0 in block.sources[-1]
        first = block.get_parameter("layers.0.conv.weight")
        self._links = Links(block.sources, first.shape[1], first.device)

    def forward(self, features: Tensor) -> Tensor:
        if not self.training or features.dtype != self._dtype:
            return self._plain(features)
        features = self.entry(features)
        parameters = [layer.get_parameter(name) for name in ("conv.weight", "conv.bias") for layer in self.layers]
        with torch.cuda.device_of(features):  # Triton launches on the current device, wherever the tensors are.
            layers = _Layers.apply(self._links, features, *parameters)
        output: Tensor = self.transition(concatenate([features, layers] if self._passes_input_on else [layers]))
        return output


class _Layers(Function):
    """The layers that the transition reads. Every buffer is a call's own, so streams and graphs share none."""

    @staticmethod
    def forward(ctx: Any, links: Links, features: Tensor, *parameters: Tensor) -> Tensor:
        batch, channels, height, width = features.shape
        weights, biases = parameters[: len(parameters) // 2], parameters[len(parameters) // 2 :]
        rows = features.permute(0, 2, 3, 1).flatten(0, 2)
        padded = functional.pad(rows, (0, -channels % CHUNK)) if channels % CHUNK else rows
        nodes = features.new_empty(links.chunks, len(rows), CHUNK)
        nodes[: links.input_chunks] = padded.unflatten(1, (-1, CHUNK)).transpose(0, 1)
        packed = links.pack(weights, features.dtype)
        output = features.new_empty(batch, height, width, CHUNK * len(links.output_chunks))
        triton_kernels.forward(links, nodes, packed, biases, output)
        ctx.links, ctx.channels = links, channels
        ctx.save_for_backward(nodes, packed)
        return output.permute(0, 3, 1, 2)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (nodes, packed), of_output = ctx.saved_tensors, gradient.permute(0, 2, 3, 1).contiguous()
        of_input, of_weights, of_biases = triton_kernels.backward(ctx.links, nodes, packed, of_output)
        rows = of_input.transpose(0, 1).reshape(*of_output.shape[:3], -1)[..., : ctx.channels].contiguous()
        return None, rows.permute(0, 3, 1, 2), *ctx.links.unpack(of_weights), *of_biases
