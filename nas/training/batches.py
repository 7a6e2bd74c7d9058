"""Batches from images held on the device as bytes.

Order and augmentation depend on the seed and the step alone. So all networks on one seed see the same
batches on any device, and a resumed training needs no state from here.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nas.data.images import Images
from nas.models.classifier import to_unit_range
from nas.training.image_sample import ImageSample
from nas.training.recipes import Recipe, steps_per_epoch

_GREY = 128


class HeldImages(NamedTuple):
    """The whole store, and the labels of its rows."""

    pixels: Tensor
    labels: Tensor
    sample: ImageSample


class DeviceImages:
    """Each set of images once on a device, however many trainings read it."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._held: list[tuple[Images, HeldImages]] = []

    def of(self, images: Images) -> HeldImages:
        if not (found := next((held for own, held in self._held if own is images), None)):
            by_row = np.zeros(len(images.store), np.int64)
            by_row[images.rows] = images.labels
            pixels, labels = (torch.from_numpy(each).contiguous().to(self.device) for each in (images.store, by_row))
            self._held.append((images, found := HeldImages(pixels, labels, ImageSample(images))))
        return found


class Batches:
    def __init__(
        self, images: Images, recipe: Recipe, *, seed: int, flips: bool, balanced: bool, held: DeviceImages
    ) -> None:
        self.steps_per_epoch = steps_per_epoch(recipe, len(images))
        self._host_labels, self._host_rows = images.labels, images.rows
        (self._pixels, self._labels, _), device = held.of(images), held.device
        self._recipe, self._seed, self._flips, self._balanced = recipe, seed, flips, balanced
        self._sides = images.store.shape[1:3]
        self._cutout = recipe.cutout * min(self._sides) // 32
        self._rows, self._columns = (torch.arange(side, device=device) for side in self._sides)
        self._epoch, self._table = -1, torch.empty(0)
        # One fixed buffer of image, flip, two shifts and the cut-out's corner, which a CUDA graph can read.
        self._chosen = torch.zeros(6, recipe.batch, dtype=torch.int64, device=device)

    def choose(self, step: int) -> None:
        """Make `load` give this step's batch."""
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            table, is_cuda = torch.from_numpy(self._draw(epoch)), self._chosen.is_cuda
            # A copy from memory that is not pinned would make the host wait, and so stall every other training.
            self._table = (table.pin_memory() if is_cuda else table).to(self._chosen.device, non_blocking=is_cuda)
            self._epoch = epoch
        self._chosen.copy_(self._table[:, position])

    def load(self) -> tuple[Tensor, Tensor]:
        """Augmented images from 0 to 1, and their labels. A shift repeats the edge."""
        index, flip, down, right, top, left = self._chosen.unsqueeze(-1)
        bottom, last = (side - 1 for side in self._sides)
        rows = (self._rows + down).clamp(0, bottom)
        columns = (torch.where(flip.bool(), last - self._columns, self._columns) + right).clamp(0, last)
        # Whole rows, and then columns: on a CPU, one index for all three takes five times as long.
        pixels = self._pixels.flatten(0, 1).index_select(0, (index * (bottom + 1) + rows).flatten())
        pixels = pixels.unflatten(0, rows.shape)
        pixels = pixels.gather(2, columns[:, None, :, None].expand_as(pixels))
        if self._cutout:
            cut_rows, cut_columns = (
                (start <= places) & (places < start + self._cutout)
                for start, places in ((top, self._rows), (left, self._columns))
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
        reach = math.ceil(recipe.shift * min(self._sides) / 32)
        shifts = random.integers(-reach, reach + 1, size=(2, *order.shape))
        corners = [random.integers(side - self._cutout + 1, size=order.shape) for side in self._sides]
        return np.stack([self._host_rows[order], flips * self._flips, *shifts, *corners])

    def _balanced_order(self, random: np.random.Generator) -> NDArray[np.int64]:
        """An equal share of the epoch for each class: small ones repeat, and large ones are sampled."""
        members = [np.flatnonzero(self._host_labels == label) for label in np.unique(self._host_labels)]
        share = math.ceil(len(self._host_labels) / len(members))
        return random.permutation(np.concatenate([np.resize(random.permutation(m), share) for m in members]))
