"""An architecture's operations and shapes, worked out once for the cost count and the network builder."""

from dataclasses import dataclass

from search_spaces.architecture import Architecture, HeadKind, Stem
from search_spaces.block_plan import BlockPlan, plan_block
from search_spaces.chains import Chain
from search_spaces.errors import InputError
from search_spaces.layers import LAYERS, Layer
from search_spaces.shapes import CIFAR_SHAPE, Shape

HIDDEN_FEATURES = 512
MAX_IMAGE_SIZE = 1024
MAX_CLASSES = 100_000


@dataclass(frozen=True)
class Plan:
    architecture: Architecture
    stem: Chain
    blocks: tuple[BlockPlan, ...]
    head: Chain


def plan_network(architecture: Architecture, num_classes: int = 10, image: Shape = CIFAR_SHAPE) -> Plan:
    if not all(1 <= side <= MAX_IMAGE_SIZE for side in image[1:]):
        raise InputError(f"The image size must be 1 to {MAX_IMAGE_SIZE}, not {image.label}.")
    if not 1 <= num_classes <= MAX_CLASSES:
        raise InputError(f"The number of classes must be 1 to {MAX_CLASSES:,}, not {num_classes:,}.")
    layers = [LAYERS[kind] for kind in architecture.layer_kinds]
    stem = _plan_stem(architecture.stem, layers[0], image)
    shape, blocks = stem.shape, []
    for block, layer in zip(architecture.blocks, layers, strict=True):
        blocks.append(plan_block(block, layer, shape))
        shape = blocks[-1].output
    if min(*stem.shape, *shape) < 1:
        raise InputError(
            f"Images of {image.label} are too small for {architecture.name or 'this network'}: "
            "its strides and pools leave no pixel. Raise --image-size, or use fewer blocks."
        )
    return Plan(architecture, stem, tuple(blocks), _plan_head(architecture.head, layers[-1], shape, num_classes))


def _plan_stem(stem: Stem, layer: Layer, image: Shape) -> Chain:
    chain = Chain(image).window("conv", "conv", stem.channels, stem.kernel, stem.stride, False)
    if (layer.has_norm and not layer.is_preactivated) or stem.pool:
        chain.add("norm", "norm")
    if not layer.is_preactivated or stem.pool:
        chain.add("relu", "relu")
    return chain.pool("max_pool", 3) if stem.pool else chain


def _plan_head(head: HeadKind, layer: Layer, shape: Shape, num_classes: int) -> Chain:
    chain = Chain(shape).add("norm", "norm")
    if layer.is_preactivated:
        chain.add("relu", "relu")
    if head == "pool":
        chain.add("pool", "global_pool", Shape(shape.channels, 1, 1))
    chain.add("flatten", "flatten", Shape(chain.shape.values, 1, 1))
    if head == "flatten":
        chain.linear("hidden", HIDDEN_FEATURES)
    return chain.linear("output", num_classes)
