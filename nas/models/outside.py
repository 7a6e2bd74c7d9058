"""A model from outside, fitted to the images and counted."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.optim.swa_utils import update_bn

from nas.models.inspection import count_with_ptflops
from nas.models.model import Model
from nas.models.sources import failing_as_input_error, new_module
from search_spaces.costs import FLOAT_BYTES, Costs, check_size
from search_spaces.errors import InputError
from search_spaces.outside import Outside
from search_spaces.shapes import Shape

_NATIVE = Shape(3, 224, 224)
_POOLS = (nn.MaxPool2d, nn.AvgPool2d)


class OutsideModel(Model):
    def __init__(self, network: Outside, shape: Shape, num_classes: int, full_shape: Shape) -> None:
        """`full_shape` decides the strides, so that a trial at half the resolution trains the same network."""
        self.name, self.key, self.shape, self.num_classes = network.name, network.key, shape, num_classes
        self._network, side = network, min(full_shape.height, full_shape.width)
        self.is_own_code = network.is_own
        with torch.random.fork_rng(devices=[]):
            self._strides = (
                {} if network.is_own else _smaller_strides(network, 4 if side < 64 else 2 if side < 128 else 1)
            )
            self.costs = self._count()
        if self._strides:
            changes = ", ".join(f"{path} to {stride}" for path, stride in self._strides.items())
            self.remark = f"{self.name} has its first strides lowered for small images: {changes}."

    def build(self, dropout: float = 0) -> nn.Module:
        """It keeps the dropout that its authors gave it."""
        module = new_module(self._network, self.num_classes, self.shape)
        for path, stride in self._strides.items():
            if isinstance(part := module.get_submodule(path), nn.Conv2d):
                part.stride = (stride, stride)
            else:
                module.set_submodule(path, nn.Identity())
        first = next((part for part in module.modules() if isinstance(part, nn.Conv2d)), None)
        if self.shape.channels == 1 and first is not None and (first.in_channels, first.groups) == (3, 1):
            first.in_channels, first.weight = 1, nn.Parameter(first.weight.detach().sum(1, keepdim=True))
        return module

    @torch.no_grad()
    def untrained(self) -> nn.Module:
        """Without BatchNorm's statistics its activations could fade into denormal numbers, which are slow."""
        with torch.random.fork_rng(devices=[]):
            module = self.build()
            update_bn([torch.rand(4, *self.shape)], module)
        return module.eval()

    def for_timing(self) -> nn.Module:
        module = self.untrained()
        with suppress(Exception):  # A forward pass that branches on its values can't be traced, and stays unfolded.
            return fuse(module)
        return module

    def _count(self) -> Costs:
        module, read, written = self.build(), [], []

        def note(_: str, __: nn.Module, inputs: Tensor, output: Tensor) -> None:
            read.append(inputs[0].numel())
            written.append(output[0].numel())

        with failing_as_input_error(f"{self.name} cannot read {self.shape.label} images"):
            logits = _trace(module, self.shape, note)
        if not isinstance(logits, Tensor) or logits.shape != (2, self.num_classes):
            given = "×".join(map(str, logits.shape)) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise InputError(f"{self.name} must give 2×{self.num_classes} logits for 2 images, and gives {given}.")
        macs, params = count_with_ptflops(self)
        if not macs or not params:
            raise InputError(f"ptflops finds no convolution or linear layer to train in {self.name}.")
        activations, moved = FLOAT_BYTES * sum(written), FLOAT_BYTES * (sum(read) + sum(written) + params)
        return check_size(Costs(params, macs, activations, moved, max(1, len(written))), self.name)


@cache
def _smaller_strides(network: Outside, factor: int) -> dict[str, int]:
    """New strides by path, so that the features are up to `factor` times as high and wide."""
    strided: list[tuple[int, str, nn.Module, int]] = []

    def note(path: str, part: nn.Module, inputs: Tensor, _: Tensor) -> None:
        if isinstance(part, (nn.Conv2d, *_POOLS)):
            stride = part.stride if isinstance(part.stride, int) else part.stride[0]
            strided.extend([(inputs.shape[-1], path, part, stride)] * (stride > 1))

    if factor > 1:
        with failing_as_input_error(f"{network.name} cannot read {_NATIVE.label} images"):
            _trace(new_module(network, 10, _NATIVE), _NATIVE, note)
    strides: dict[str, int] = {}
    # A shortcut reads features of the same size as the branch beside it, and must change with it.
    for _, same_size in groupby(strided, key=lambda each: each[0]):
        parts = list(same_size)
        is_like_vgg = not strides and isinstance(parts[0][2], _POOLS)  # It starts at full resolution as it is.
        if factor == 1 or is_like_vgg:
            break
        removed = min(factor, parts[0][3])
        strides |= {path: max(1, stride // removed) for _, path, _, stride in parts}
        factor //= removed
    return strides


@torch.no_grad()
def _trace(module: nn.Module, shape: Shape, note: Callable[[str, nn.Module, Tensor, Tensor], None]) -> object:
    """Run two images through it, and show `note` each call of an innermost module."""
    paths = {part: path for path, part in module.named_modules() if not any(True for _ in part.children())}

    def hook(part: nn.Module, inputs: tuple[object, ...], output: object) -> None:
        if inputs and isinstance(inputs[0], Tensor) and isinstance(output, Tensor) and inputs[0].ndim and output.ndim:
            note(paths[part], part, inputs[0], output)

    for part in paths:
        part.register_forward_hook(hook)
    return module.eval()(torch.zeros(2, *shape))
