"""Classifying image files with a run's model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nas.data.decoding import Item, decode
from nas.models.classifier import channels_last
from nas.storage.runs.folder import load
from nas.system.devices import choose_device
from nas.training.scoring import logits_of
from search_spaces.errors import InputError


class Prediction(NamedTuple):
    image: Path
    label: str
    probability: float


def classify(run_dir: str | Path, images: Sequence[str | Path], *, device: str | None = None) -> list[Prediction]:
    """The likeliest class of each file. The images are prepared by the same code as in training."""
    if not images:
        raise InputError("Give at least one image.")
    model, paths = load(run_dir), [Path(image) for image in images]
    channels_last(model, choose_device(device))
    pixels = decode([Item(str(path), path) for path in paths], model.image_size, scale=model.pixel_scale).pixels
    probabilities, labels = logits_of(model, pixels).softmax(1).max(1)
    return list(map(Prediction, paths, (model.classes[label] for label in labels.tolist()), probabilities.tolist()))
