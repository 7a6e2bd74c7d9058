"""Scoring a model: one pass over the images as they are, in float32."""

from collections.abc import Callable

import torch
from torch.nn import functional

from nas.data.images import Images
from nas.models.classifier import Classifier, logits_of
from nas.stats.scores import Score
from nas.system.errors import TrainingError


def score(
    model: Classifier, images: Images, balanced: bool, between_batches: Callable[[], object] = lambda: None
) -> Score:
    logits, labels = logits_of(model, images.pixels, between_batches), torch.from_numpy(images.labels)
    if not logits.isfinite().all():
        raise TrainingError("diverged: the network's outputs are not finite")
    losses = functional.cross_entropy(logits, labels, reduction="none").numpy()
    guesses, probabilities = logits.argmax(1).numpy(), logits.softmax(1).amax(1).numpy()
    scored = Score.of(guesses != images.labels, losses, images.counts(len(model.classes)), balanced, images.groups)
    return scored.with_guesses(guesses, probabilities, losses)
