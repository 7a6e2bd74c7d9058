"""Initial weights, and the input scaling that goes with them.

Under He's initialisation a deep block without normalisation starts as a random function that has lost its
input, and the sparser the wiring the worse. `calibrated` starts every wiring as a shallow, nearly linear
network instead, so that a short training measures the wiring and not how slowly it starts.
"""

import math
import zlib
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from nas.models.builder import weighted_operations
from nas.models.classifier import Classifier
from nas.training.image_sample import ImageSample
from nas.training.recipes import Recipe
from search_spaces.block_plan import BlockPlan
from search_spaces.chains import Operation
from search_spaces.plan import Plan

_BAND = 32  # Filters are drawn in bands, so that a wider layer begins with a narrower one's.
_DEPTH_DECAY = 0.3  # A link's weight, for each layer more on its way from the block's input.
_ACTIVATION_MEAN = 1.3  # In deviations: nine in ten ReLUs start open.
_NORMALISED_SCALE = 0.3
_NORMALISED_MEAN = 0.5
_POOLED_WIDTH, _MAX_POOLED_GAIN = 600, 8


@torch.no_grad()
def initialise(model: Classifier, plan: Plan | None, recipe: Recipe, sample: ImageSample, seed: int) -> None:
    """Random numbers are drawn on the CPU, so the start is the same on any device, but for rounding.

    A model without a plan keeps its own initial weights.
    """
    mean, std = sample.scaling(recipe.normalise)
    model.mean.copy_(mean)
    model.std.copy_(std)
    if recipe.initialisation == "default" or plan is None:
        return
    calibrated = recipe.initialisation == "calibrated"
    gains = {f"block{n}": _link_gains(block) for n, block in enumerate(plan.blocks, 1)} if calibrated else {}
    for path, operation in weighted_operations(plan):
        weight = _shared_noise(path, operation, seed)
        weight *= math.sqrt((2 if operation.kind == "conv" else 1 / 3) / weight[0].numel())
        if calibrated and operation.segments:
            weight *= next(gains[path.partition(".")[0]]).view(-1, 1, 1)
        if calibrated and path == "stem.conv":
            _whiten(weight, operation, sample, recipe.normalise)
        module = model.network.get_submodule(path)
        assert isinstance(module, nn.Conv2d | nn.Linear)
        module.weight.copy_(weight.view(module.weight.shape))
        if module.bias is not None:
            module.bias.zero_()
    if calibrated:
        _rescale_for_shared_rates(model.network, plan)
        _calibrate(model, sample.for_calibration.to(model.mean.device))


def _shared_noise(path: str, operation: Operation, seed: int) -> Tensor:
    """Gaussian weights in which a link's values depend on the seed and the link alone.

    Networks that share a link then start alike on it, but for its scale. That takes noise out of their difference.
    """
    filters, kernel = operation.output.channels, operation.kernel
    links = []
    for source, channels in operation.segments or ((0, operation.fan_in),):
        bands = [
            _band_of_noise(seed, path, source, band, channels, kernel) for band in range(math.ceil(filters / _BAND))
        ]
        links.append(np.concatenate(bands, axis=1)[:, :filters])
    return torch.from_numpy(np.concatenate(links)).transpose(0, 1).contiguous()


@lru_cache(maxsize=512)  # About all the links of the paper's networks. A search's trials share their seed.
def _band_of_noise(seed: int, path: str, source: int, band: int, channels: int, kernel: int) -> NDArray[np.float32]:
    random = np.random.default_rng([seed, zlib.crc32(path.encode()), source, band])
    return random.standard_normal((channels, _BAND, kernel, kernel), dtype=np.float32)


def _link_gains(block: BlockPlan) -> Iterator[Tensor]:
    """For each reader, a factor for each channel that favours the sources with the shortest way from the input."""
    depths = [0.0]
    for chain in (*block.layers, block.chains["transition"]):
        segments = next((operation.segments for operation in chain.operations if operation.segments), ())
        depth = torch.tensor([depths[source] for source, channels in segments for _ in range(channels)])
        gains = _DEPTH_DECAY ** (depth - depth.min())
        gains /= gains.square().mean().sqrt()
        depths.append(1 + float((depth * gains.square()).mean()))
        yield gains


def _whiten(weight: Tensor, stem: Operation, sample: ImageSample, normalise: bool) -> None:
    """Start the stem's filters as the principal components of small patches, scaled to equal variance.

    Each comes with its negative, so that the ReLU loses nothing.
    """
    filters = sample.whitening_filters(min(stem.kernel, max(3, 2 * stem.stride)), stem.stride, normalise)
    filters, size = filters[: len(weight) // 2], filters.shape[-1]
    start = (stem.kernel - size) // 2
    paired = weight[: 2 * len(filters)].zero_()
    paired[..., start : start + size, start : start + size] = torch.cat([filters, -filters])


def _rescale_for_shared_rates(network: nn.Module, plan: Plan) -> None:
    """Let one recipe's rates suit every kind of layer and head."""
    layers = {f"block{number}": block.layer for number, block in enumerate(plan.blocks, 1)}
    layers |= {"": plan.blocks[0].layer, "stem": plan.blocks[0].layer, "head": plan.blocks[-1].layer}
    for path, module in network.named_modules():
        layer = layers[path.partition(".")[0]]
        # BatchNorm undoes a weight's scale, so all that smaller weights change is that each step turns them further.
        if layer.has_norm and isinstance(module, nn.Conv2d | nn.Linear):
            module.weight.mul_(_NORMALISED_SCALE)
        is_in_block = isinstance(module, nn.BatchNorm2d) and path.startswith("block")
        if is_in_block and layer.has_norm and not layer.is_preactivated:
            network.get_parameter(f"{path}.bias").fill_(_NORMALISED_MEAN)
    if plan.architecture.head == "pool":  # A few averaged features vary so little that the logits would hardly move.
        scales = network.get_parameter("head.norm.weight")
        gain = min(max(1, _POOLED_WIDTH / len(scales)), _MAX_POOLED_GAIN)
        scales.mul_(gain)
        network.get_parameter("head.output.weight").div_(math.sqrt(gain))


def _calibrate(model: Classifier, images: Tensor) -> None:
    """Scale and shift the convolutions that have no BatchNorm, so that most of their ReLUs start open."""

    def standardise(convolution: nn.Conv2d, _: object, output: Tensor) -> Tensor:
        assert convolution.bias is not None
        centred = output - (mean := output.mean((0, 2, 3), keepdim=True))
        deviation = centred.std().clamp(min=1e-3)
        convolution.weight /= deviation
        convolution.bias.copy_(_ACTIVATION_MEAN - mean.flatten() / deviation)
        return centred / deviation + _ACTIVATION_MEAN

    convolutions = (
        each for path, each in model.named_modules() if isinstance(each, nn.Conv2d) and ".gates." not in path
    )
    plain = (module for module in convolutions if module.bias is not None)
    if hooks := [module.register_forward_hook(standardise) for module in plain]:
        for module in model.modules():  # Dropout would make the start depend on what had drawn random numbers before.
            module.training = not isinstance(module, nn.Dropout)
        model(images)
        model.train()
    for hook in hooks:
        hook.remove()
