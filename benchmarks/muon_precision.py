"""Whether Muon's large products may run in TF32: paired trainings on a CPU, with its rounding emulated."""

from itertools import product
from pathlib import Path
from statistics import mean, stdev
from unittest.mock import patch

import torch
import typer
from torch import Tensor

from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.storage.studies.settings import Budget
from nas.training.muon import Product
from nas.training.runner import Runner
from nas.training.training_queue import evaluate
from nas.workers.trial_data import TrialData
from search_spaces.presets import resolve_architecture

_DROPPED_BITS = 13


def emulated_tf32(left: Tensor, right: Tensor) -> Tensor:
    """Cuts the mantissas short, which errs more than the rounding of a card does."""
    left, right = ((each.view(torch.int32) & -(2**_DROPPED_BITS)).view(torch.float32) for each in (left, right))
    return torch.matmul(left, right)


def main(data_dir: Path | None = None, arch: str = "compact-tiny", epochs: float = 0.5, seeds: int = 6) -> None:
    data = load_data(DataSource().changed(data_dir=data_dir))
    splits, runner = data.search_splits(), Runner(torch.device("cpu"))
    trials = TrialData(data.info, splits, [Budget.of(data.info, len(splits.fit), half_resolution=False, epochs=epochs)])
    ways: dict[str, Product] = {"float32": torch.matmul, "TF32": emulated_tf32}
    errors: dict[str, list[float]] = {name: [] for name in ways}
    for seed, name in product(range(seeds), ways):
        with patch("nas.training.optimisers.quickest_product", return_value=ways[name]):
            outcome = evaluate(runner, trials.evaluation(resolve_architecture(arch), seed, "select")).outcome
        assert outcome.score, outcome.failure
        errors[name].append(outcome.score.error)
        print(f"seed {seed}, {name}: {outcome.score.error:.2f}%", flush=True)
    changes = [ours - plain for plain, ours in zip(*errors.values(), strict=True)]
    print(
        f"{arch}, {mean(errors['float32']):.2f}% in float32. TF32 adds {mean(changes):+.2f} points, "
        f"with a standard error of {stdev(changes) / seeds**0.5:.2f}."
    )


if __name__ == "__main__":
    typer.run(main)
