"""Classifying image files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from nas.data.decoding import Item, decode
from nas.models.classifier import Classifier, logits_of, move_to


class Prediction(NamedTuple):
    image: Path
    label: str
    probability: float


def predict_files(model: Classifier, paths: Sequence[Path], device: torch.device) -> list[Prediction]:
    """The images are prepared by the same code as in training."""
    move_to(model, device)
    pixels = decode([Item(str(path), path) for path in paths], model.shape, scale=model.pixel_scale).pixels
    probabilities, labels = logits_of(model, pixels).softmax(1).max(1)
    classes = [model.classes[label] for label in labels.tolist()]
    return list(map(Prediction, paths, classes, probabilities.tolist(), strict=True))
