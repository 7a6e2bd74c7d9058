"""What initial weights need to know of the training images. All trainings on those images share it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nas.data.images import Images
from nas.models.classifier import to_unit_range

_SAMPLE_PIXELS = 2**17
_CALIBRATION_PIXELS = 2**15
_MIN_IMAGES = 8
_WHITENING_FLOOR = 1e-2


class ImageSample:
    def __init__(self, images: Images) -> None:
        self._images, self.for_calibration = _spread(images, _SAMPLE_PIXELS), _spread(images, _CALIBRATION_PIXELS)
        self._filters: dict[tuple[int, int, bool], Tensor] = {}

    def scaling(self, normalise: bool) -> tuple[Tensor, Tensor]:
        """The mean and the deviation to take out of each channel."""
        images, channels = self._images, self._images.shape[1]
        if not normalise:
            return torch.zeros(channels, 1, 1), torch.ones(channels, 1, 1)
        return images.mean((0, 2, 3)).view(-1, 1, 1), images.std((0, 2, 3)).clamp(min=1e-2).view(-1, 1, 1)

    def whitening_filters(self, size: int, stride: int, normalise: bool) -> Tensor:
        """The principal components of patches up to `size` wide, scaled to equal variance, the largest first."""
        if (key := (size, stride, normalise)) not in self._filters:
            mean, std = self.scaling(normalise)
            size = min(size, *self._images.shape[2:])
            patches = functional.unfold((self._images - mean) / std, size, stride=stride).mT.flatten(0, 1).double()
            variances, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
            # An eigenvector's sign is arbitrary, and would otherwise differ between machines.
            directions *= directions.gather(0, directions.abs().argmax(0, keepdim=True)).sign()
            filters = (directions / (variances + _WHITENING_FLOOR).sqrt()).T.flip(0)
            self._filters[key] = filters.reshape(-1, len(mean), size, size)
        return self._filters[key]


def _spread(images: Images, most_pixels: int) -> Tensor:
    count = min(len(images), max(_MIN_IMAGES, most_pixels // images.image(0)[..., 0].size))
    return to_unit_range(torch.from_numpy(images[np.linspace(0, len(images) - 1, count).astype(int)].pixels))
