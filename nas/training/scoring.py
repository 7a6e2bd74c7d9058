"""Scoring a model: one pass over the images as they are, in float32."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from nas.data.images import Images, Pixels
from nas.models.classifier import Classifier, to_unit_range
from nas.stats.scores import Score
from nas.system.errors import TrainingError

_CPU_BATCH_PIXELS = 2**15  # Keeps a layer's activations in the cache.
_ACCELERATOR_BATCH_PIXELS = 2**19


@torch.no_grad()
def logits_of(model: Classifier, pixels: Pixels, between_batches: Callable[[], object] = lambda: None) -> Tensor:
    """On the CPU, whatever device the model is on."""
    model.eval()
    device = model.mean.device
    at_once = _CPU_BATCH_PIXELS if device.type == "cpu" else _ACCELERATOR_BATCH_PIXELS
    logits = []
    for batch in torch.from_numpy(pixels).split(max(1, at_once // pixels[0, ..., 0].size)):
        logits.append(model(to_unit_range(batch.to(device))))
        between_batches()
    return torch.cat(logits).cpu()


def score(
    model: Classifier, images: Images, balanced: bool, between_batches: Callable[[], object] = lambda: None
) -> Score:
    logits, labels = logits_of(model, images.pixels, between_batches), torch.from_numpy(images.labels)
    if not logits.isfinite().all():
        raise TrainingError("diverged: the network's outputs are not finite")
    losses = functional.cross_entropy(logits, labels, reduction="none").numpy()
    wrong = (logits.argmax(1) != labels).numpy()
    return Score.of(wrong, losses, images.counts(len(model.classes)), balanced, images.groups)
