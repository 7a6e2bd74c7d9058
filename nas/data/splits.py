"""Loaded data, and the parts that searches and retrainings take from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nas.data.description import DataInfo
from nas.data.images import Images
from nas.data.summary import DataSummary
from search_spaces.errors import InputError

TEST_SHARE = 0.2


class SearchSplits(NamedTuple):
    fit: Images
    select: Images
    confirm: Images


class TestSet(NamedTuple):
    images: Images
    official: bool | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Data:
    summary: DataSummary
    train: Images
    validation: Images | None
    """The user's own, where they have a test set besides."""
    read_test: Callable[[], TestSet]
    """A search never calls it."""
    has_own_test: bool = True
    """False where the test set is held out of the training images, or is a split called validation."""

    @property
    def info(self) -> DataInfo:
        return self.summary.data

    def all_training_images(self) -> Images:
        return self.train if self.validation is None else Images.join([self.train, self.validation])

    def validation_split(self) -> tuple[Images, Images]:
        """What a search trains on, and all that it holds back."""
        fit, *held_back = self.search_splits()
        return fit, Images.join(held_back)

    def search_splits(self) -> SearchSplits:
        """A tenth of each class to select on and a tenth to confirm on, or the halves of the user's own."""
        if self.validation is None:
            rest, select = self.train.hold_back(1 / 10)
            fit, confirm = rest.hold_back(1 / 9)
        else:
            fit, (select, confirm) = self.train, self.validation.hold_back(1 / 2)
        require_classes(self.info.name, self.train if self.validation is None else self.validation, select, confirm)
        return SearchSplits(fit, select, confirm)


def require_classes(name: str, whole: Images, *parts: Images) -> None:
    """Each of the parts that were held back of `whole` must be able to tell two classes apart."""
    if all(len(np.unique(part.labels)) > 1 for part in parts):
        return
    if (groups := len(np.unique(whole.groups))) < len(np.unique(whole.digests)):
        raise InputError(
            f"The {len(whole):,} images of {name} that are left to split come from only {groups:,} sources, too few "
            "to hold any back without a leak. Give at least 5 sources of each class. If the images are independent, "
            "give --groups none."
        )
    raise InputError(f"{name} has too few distinct images to hold any back. Give at least 5 of each class.")
