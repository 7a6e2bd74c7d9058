"""A network together with the input scaling that it was trained with."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from search_spaces.shapes import ImageSize, Shape

if TYPE_CHECKING:
    from nas.data.description import PixelScale
    from nas.data.images import Pixels

# On MPS, the backward passes of BatchNorm and pooling give wrong gradients or crash with channels-last tensors:
# pytorch/pytorch#175189 and #175190.
_UNSAFE_CHANNELS_LAST = ("mps",)
_CPU_BATCH_PIXELS = 2**15  # Keeps a layer's activations in the cache.
_ACCELERATOR_BATCH_PIXELS = 2**19


class Classifier(nn.Module):
    """Takes N×C×H×W values from 0 to 1, and gives logits in the order of `classes`."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, network: nn.Module, classes: Sequence[str], shape: Shape, pixel_scale: PixelScale | None = None
    ) -> None:
        super().__init__()
        self.network = network
        self.classes = tuple(classes)
        self.shape = shape
        self.pixel_scale = pixel_scale
        """The stored values that are 0 and 1, if the training images were not bytes."""
        self.register_buffer("mean", torch.zeros(shape.channels, 1, 1))
        self.register_buffer("std", torch.ones(shape.channels, 1, 1))

    @property
    def image_size(self) -> ImageSize:
        """One number for a square, or else height and width."""
        return self.shape.image_size

    @property
    def channels(self) -> int:
        return self.shape.channels

    def forward(self, images: Tensor) -> Tensor:
        if memory_format(images.device) == torch.contiguous_format:
            images = images.contiguous()
        logits: Tensor = self.network((images - self.mean) / self.std)
        return logits


@torch.no_grad()
def logits_of(model: Classifier, pixels: Pixels, between_batches: Callable[[], object] = lambda: None) -> Tensor:
    """On the CPU, whatever device the model is on."""
    model.eval()
    device = model.mean.device
    at_once = _CPU_BATCH_PIXELS if device.type == "cpu" else _ACCELERATOR_BATCH_PIXELS
    logits = []
    for batch in torch.from_numpy(pixels).split(max(1, at_once // pixels[0, ..., 0].size)):
        logits.append(model(to_unit_range(batch.to(device))))
        between_batches()
    return torch.cat(logits).cpu()


def to_unit_range(pixels: Tensor) -> Tensor:
    """N×H×W×C bytes as a classifier's input. The result is channels-last without a copy."""
    return pixels.permute(0, 3, 1, 2) / 255


def memory_format(device: torch.device) -> torch.memory_format:
    return torch.contiguous_format if device.type in _UNSAFE_CHANNELS_LAST else torch.channels_last


def move_to(module: nn.Module, device: torch.device) -> None:
    """Move `module` to `device`, as channels-last wherever that is safe."""
    module.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
