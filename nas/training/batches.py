"""Batches from images held on the device as bytes.

Order and augmentation depend on the seed and the step alone. So all networks on one seed see the same
batches on any device, and a resumed training needs no state from here.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nas.data.images import Images
from nas.models.classifier import to_unit_range
from nas.training.recipes import Recipe, steps_per_epoch

_GREY = 128


class Batches:
    def __init__(
        self, images: Images, recipe: Recipe, *, seed: int, flips: bool, balanced: bool, device: torch.device
    ) -> None:
        self.steps_per_epoch = steps_per_epoch(recipe, len(images))
        self._host_labels = images.labels
        self._pixels = torch.from_numpy(images.pixels).to(device)
        self._labels = torch.from_numpy(images.labels).to(device)
        self._recipe, self._seed, self._flips, self._balanced = recipe, seed, flips, balanced
        self._size = images.pixels.shape[1]
        self._cutout = recipe.cutout * self._size // 32
        self._positions = torch.arange(self._size, device=device)
        self._epoch, self._table = -1, torch.empty(0)
        # One fixed buffer of image, flip, two shifts and the cut-out's corner, which a CUDA graph can read.
        self._chosen = torch.zeros(6, recipe.batch, dtype=torch.int64, device=device)

    def choose(self, step: int) -> None:
        """Make `load` give this step's batch."""
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._table = epoch, torch.from_numpy(self._draw(epoch)).to(self._chosen.device)
        self._chosen.copy_(self._table[:, position])

    def load(self) -> tuple[Tensor, Tensor]:
        """Augmented images from 0 to 1, and their labels. A shift repeats the edge."""
        index, flip, down, right, top, left = self._chosen.unsqueeze(-1)
        last = self._size - 1
        rows = (self._positions + down).clamp(0, last)
        columns = (torch.where(flip.bool(), last - self._positions, self._positions) + right).clamp(0, last)
        pixels = self._pixels[index[:, :, None], rows[:, :, None], columns[:, None, :]]
        if self._cutout:
            cut_rows, cut_columns = (
                (start <= self._positions) & (self._positions < start + self._cutout) for start in (top, left)
            )
            pixels.masked_fill_(cut_rows[:, :, None, None] & cut_columns[:, None, :, None], _GREY)
        return to_unit_range(pixels), self._labels[index[:, 0]]

    def _draw(self, epoch: int) -> NDArray[np.int64]:
        recipe, count = self._recipe, len(self._host_labels)
        random = np.random.default_rng([self._seed, 1, epoch])
        order = self._balanced_order(random) if self._balanced else random.permutation(count)
        order = np.resize(order, (self.steps_per_epoch, recipe.batch))
        if recipe.flips == "alternating":
            # Two epochs in a row show every image both ways, where chance would repeat half of them.
            flips = (np.random.default_rng([self._seed, 2]).integers(2, size=count)[order] + epoch) % 2
        else:
            flips = random.integers(2, size=order.shape)
        reach = math.ceil(recipe.shift * self._size / 32)
        shifts = random.integers(-reach, reach + 1, size=(2, *order.shape))
        corners = random.integers(self._size - self._cutout + 1, size=(2, *order.shape))
        return np.stack([order, flips * self._flips, *shifts, *corners])

    def _balanced_order(self, random: np.random.Generator) -> NDArray[np.int64]:
        """An equal share of the epoch for each class: small ones repeat, and large ones are sampled."""
        members = [np.flatnonzero(self._host_labels == label) for label in np.unique(self._host_labels)]
        share = math.ceil(len(self._host_labels) / len(members))
        return random.permutation(np.concatenate([np.resize(random.permutation(m), share) for m in members]))
