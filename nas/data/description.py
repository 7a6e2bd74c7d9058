"""Which data is meant, and what it turned out to be. Both are stored with studies and runs."""

import re
from pathlib import Path
from typing import Self

from nas.data.catalog import BUILT_IN
from search_spaces.documents import Value
from search_spaces.errors import InputError, suggest
from search_spaces.shapes import ImageSize, Shape

MIN_TRAINING_SIZE, MAX_TRAINING_SIZE = 8, 512
ARCHIVE_ENDING = re.compile(r"\.(zip|tgz|tbz2|txz|tzst|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
MAX_DATA_BYTES = 8 * 2**30


class DataSource(Value):
    dataset: str = "cifar10"
    """A built-in name, or the absolute path of a user's images."""
    data_dir: str | None = None
    image_size: ImageSize | None = None
    channels: int | None = None
    flips: bool | None = None
    labels: str | None = None
    groups: str | None = None

    @property
    def is_own(self) -> bool:
        return self.dataset not in BUILT_IN

    @property
    def name(self) -> str:
        return without_ending(Path(self.dataset).name)

    def changed(
        self,
        dataset: str | Path | None = None,
        data_dir: str | Path | None = None,
        image_size: str | ImageSize | None = None,
        flips: bool | None = None,
        labels: str | Path | None = None,
        groups: str | None = None,
        channels: int | None = None,
    ) -> Self:
        """This source with the options that a user gave laid over it."""
        fields = self.model_dump()
        if dataset is not None and dataset not in BUILT_IN:
            if not Path(dataset).expanduser().exists():
                raise InputError(f"'{dataset}' is neither a data set nor a path. {suggest(str(dataset), BUILT_IN)}")
            dataset = _absolute(dataset)
        # A folder that only the machine which began a study has must not stop the others.
        if dataset not in (None, self.dataset) or not Path(self.data_dir or ".").is_dir():
            fields["data_dir"] = None
        if dataset not in (None, self.dataset):
            fields |= {"labels": None, "groups": None}
        given = {"dataset": dataset, "data_dir": data_dir and _absolute(data_dir)}
        given_too = {
            "image_size": None if image_size is None else _training_size(image_size),
            "channels": None if channels is None else Shape.of(1, channels).channels,
            "flips": flips,
            "labels": labels and _anchored(labels, Path(dataset or self.dataset)),
            "groups": groups,
        }
        return self.parse(fields | {k: v for k, v in (given | given_too).items() if v is not None}, "The data")

    def shaped_like(self, earlier: DataInfo | None) -> Self:
        """What is left open of a user's images' shape stays as a study or a run has stored it."""
        if earlier is None or not self.is_own:
            return self
        kept = {"image_size": self.image_size or earlier.image_size, "channels": self.channels or earlier.channels}
        return self.model_copy(update=kept)


class PixelScale(Value):
    """The stored values that become 0 and 255, for images whose pixels are not bytes."""

    black: float
    white: float


class DataInfo(Value):
    name: str
    classes: tuple[str, ...]
    image_size: ImageSize
    channels: int = 3
    images: int
    """For training, before any are held back."""
    fingerprint: str
    flips: bool
    balanced: bool
    """Whether training draws the classes equally, and errors are means over classes."""
    official: bool | None = None
    """None for data that has no official version."""
    scale: PixelScale | None = None

    @property
    def shape(self) -> Shape:
        return Shape.of(self.image_size, self.channels)

    @property
    def identity(self) -> dict[str, object]:
        """What results depend on. The fingerprint covers the scale, and an official set is known by that alone."""
        return self.model_dump(exclude={"name", "scale", *["classes"] * bool(self.official)})

    def change_to(self, other: DataInfo) -> str:
        if self.label != other.label:
            return f"{self.label} then, and {other.label} now"
        if self.scale != other.scale and other.scale:
            return f"the pixels are now scaled from {other.scale.black:g} to {other.scale.white:g}"
        return f"{self.name} has as many, but with other pixels, labels or splits"

    @property
    def label(self) -> str:
        """What is shown wherever results on this data are."""
        caveat = " (not the official set)" if self.official is False else ""
        return (
            f"{self.name}{caveat}, {self.images:,} training images of {self.shape.label}, {len(self.classes)} classes"
        )


def without_ending(name: str) -> str:
    return re.sub(rf"\.(npz|npy|parquet)$|{ARCHIVE_ENDING.pattern}", "", name, flags=re.IGNORECASE)


def _training_size(given: str | ImageSize) -> ImageSize:
    shape = Shape.of(given)
    if not all(MIN_TRAINING_SIZE <= side <= MAX_TRAINING_SIZE for side in shape[1:]):
        raise InputError(f"--image-size must be {MIN_TRAINING_SIZE} to {MAX_TRAINING_SIZE} a side, not {shape.label}.")
    return shape.image_size


def _anchored(labels: str | Path, data: Path) -> str:
    """A study may go on from another working directory. A file in the data's own folder comes first."""
    text = str(labels)
    file = next((part for part in (text, text.rpartition(":")[0]) if Path(part).expanduser().is_file()), None)
    return text if file is None or (data / file).is_file() else _absolute(file) + text.removeprefix(file)


def _absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().absolute())
