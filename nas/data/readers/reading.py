"""What is known so far of each image file: its split, its label and its group."""

from collections import Counter
from collections.abc import Sequence

from nas.data.listing import Listing, Split
from nas.data.readers.choices import Choices
from nas.data.readers.layout import class_folders, innermost_classes, locate
from nas.data.readers.tree import File


class Reading:
    """It begins with what the folders say. Tables and names add to that. An image goes by its place in `images`."""

    def __init__(self, images: Sequence[File], choices: Choices, splits_as_classes: Sequence[Split] = ()) -> None:
        self.images, self.choices = images, choices
        counts = Counter(image.folder for image in images)
        self.places = locate(counts, splits_as_classes)
        if choices.labels_from == "subfolders":
            self.folders = innermost_classes(self.places)
        else:
            self.folders = class_folders(self.places, counts, settled=choices.labels_from == "folders")
        self.splits = [self.places[image.folder].split for image in images]
        self.labels = [self.folders.by_folder.get(image.folder) for image in images]
        self.groups: list[str | None] = [None] * len(images)
        self.table_labels: dict[int, str] = {}
        """Those of `labels` that a table gave."""
        self.in_no_split: set[int] = set()
        """Empty unless some images are marked for training."""
        self.uses_folders = any(self.labels)
        self.listing = Listing(split_origins={each.split: "/".join(each.split_folder) for each in self.places.values()})

    @property
    def has_train_folder(self) -> bool:
        return any(place.split == "train" for place in self.places.values())

    @property
    def has_unlabelled_split(self) -> bool:
        labelled = {split for split, label in zip(self.splits, self.labels, strict=True) if label}
        return bool(set(self.splits) - labelled - {None})

    @property
    def training_classes(self) -> set[str]:
        return {label for number, label in enumerate(self.labels) if label and self.is_training(number)}

    @property
    def splits_with_table_labels(self) -> set[Split | None]:
        return {self.splits[number] for number in self.table_labels}

    def is_training(self, number: int) -> bool:
        return self.splits[number] in ("train", None) and number not in self.in_no_split
