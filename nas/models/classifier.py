"""A network together with the input scaling that it was trained with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from nas.data.description import PixelScale

# On MPS, the backward passes of BatchNorm and pooling give wrong gradients or crash with channels-last tensors:
# pytorch/pytorch#175189 and #175190.
_UNSAFE_CHANNELS_LAST = ("mps",)


class Classifier(nn.Module):
    """Takes N×3×H×W RGB values from 0 to 1, and gives logits in the order of `classes`."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, network: nn.Module, classes: Sequence[str], image_size: int, pixel_scale: "PixelScale | None" = None
    ) -> None:
        super().__init__()
        self.network = network
        self.classes = tuple(classes)
        self.image_size = image_size
        self.pixel_scale = pixel_scale
        """The stored values that are 0 and 1, if the training images were not bytes."""
        self.register_buffer("mean", torch.zeros(3, 1, 1))
        self.register_buffer("std", torch.ones(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        if memory_format(images.device) == torch.contiguous_format:
            images = images.contiguous()
        logits: Tensor = self.network((images - self.mean) / self.std)
        return logits


def to_unit_range(pixels: Tensor) -> Tensor:
    """N×H×W×3 bytes as a classifier's input. The result is channels-last without a copy."""
    return pixels.permute(0, 3, 1, 2) / 255


def memory_format(device: torch.device) -> torch.memory_format:
    return torch.contiguous_format if device.type in _UNSAFE_CHANNELS_LAST else torch.channels_last


def channels_last(module: nn.Module, device: torch.device) -> None:
    """Move `module` to `device`, as channels-last wherever that is safe."""
    module.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
