"""Train and time every network of a grid at three rungs on CIFAR-10, for `replay_samplers`."""

import time
from functools import partial
from pathlib import Path

import torch
import typer

from benchmarks.tables import add_row, has_row
from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.models.model import model_for
from nas.sampling.candidates import Candidates
from nas.storage.studies.records import Candidate
from nas.storage.studies.settings import Budget
from nas.system.progress import SILENT
from nas.timing.disturbance import when_calm
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.timer import Timer
from nas.training.evaluation import Evaluation, Split
from nas.training.runner import Runner
from nas.training.scoring import score
from search_spaces.shapes import CIFAR_SHAPE
from search_spaces.space import Space, load_space

GRIDS = Path(__file__).with_name("grids")
RUNGS = (1024, 4096, 16384)
"""Images trained on."""


def members(grid: Space) -> list[Candidate]:
    candidates = Candidates(grid, 10, CIFAR_SHAPE)
    return [
        proposal.candidate for proposal in map(candidates.proposal, candidates.all_params(most=1000) or ()) if proposal
    ]


def main(grid: str, data_dir: Path | None = None, timing: bool = False, share: str = "0/1") -> None:
    """Run it once to train, and once with --timing on a quiet machine. --share 1/2 takes every second network."""
    torch.set_num_threads(1)
    data, cpu = load_data(DataSource().changed(data_dir=data_dir)), torch.device("cpu")
    splits, (first, step) = data.search_splits(), map(int, share.split("/"))
    budgets = [
        Budget.of(data.info, len(splits.fit), half_resolution=False, epochs=images / len(splits.fit))
        for images in RUNGS
    ]
    runner, timer = Runner(cpu), Timer(TorchRuntime(cpu), 100, CIFAR_SHAPE)
    table = GRIDS / grid / ("latencies.csv" if timing else "errors.csv")
    for candidate in members(load_space(GRIDS / grid / "grid.toml"))[first::step]:
        if has_row(table, key=candidate.key):
            continue
        model = model_for(candidate.architecture, CIFAR_SHAPE, 10)
        if timing:
            measured = when_calm(partial(timer.time, model), SILENT)
            add_row(table, key=model.key, ratio=round(measured.ratio, 5), reference_ms=round(measured.reference_ms, 3))
            continue
        row = {}
        for rung, budget in enumerate(budgets):
            evaluation = Evaluation(model, budget.recipe, 0, Split(data.info, splits.fit, splits.select))
            start = time.process_time()  # Other work on the machine does not count.
            trainer = runner.trainer(evaluation)
            while trainer.done < evaluation.steps:
                trainer.step()
            row[f"seconds{rung}"], classifier = round(time.process_time() - start, 3), trainer.finish()
            row[f"error{rung}"] = score(classifier, splits.select, balanced=False).error
        add_row(table, key=model.key, **row, confirmed=score(classifier, splits.confirm, balanced=False).error)


if __name__ == "__main__":
    typer.run(main)
