"""Train and time every network of a grid on CIFAR-10, for `replay_samplers`."""

import time
from pathlib import Path

import torch
import typer

from benchmarks.tables import add_row, has_row
from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.models.model import PlannedModel
from nas.sampling.candidates import Candidates
from nas.storage.studies.records import Candidate
from nas.storage.studies.settings import Budget
from nas.system.progress import SILENT
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.timer import Timer
from nas.training.runner import Runner
from nas.workers.trial_data import TrialData
from search_spaces.shapes import CIFAR_SHAPE
from search_spaces.space import Space, load_space

GRIDS = Path(__file__).with_name("grids")
IMAGES = 2048


def members(grid: Space) -> list[Candidate]:
    candidates = Candidates(grid, 10, CIFAR_SHAPE)
    return [
        proposal.candidate for proposal in map(candidates.proposal, candidates.all_params(most=1000) or ()) if proposal
    ]


def main(grid: str, data_dir: Path | None = None, timing: bool = False) -> None:
    """GRID is develop or report. Run it once to train, and once with --timing on a quiet machine."""
    torch.set_num_threads(1)
    data, cpu = load_data(DataSource().changed(data_dir=data_dir)), torch.device("cpu")
    splits = data.search_splits()
    budget = Budget.of(data.info, len(splits.fit), half_resolution=False, images=IMAGES)
    trials, runner = TrialData(data.info, splits, budget), Runner(cpu)
    timer = Timer(TorchRuntime(cpu), 100, CIFAR_SHAPE)
    table = GRIDS / f"{grid}-{'latencies' if timing else 'errors'}.csv"
    for candidate in (each for each in members(load_space(GRIDS / f"{grid}.toml")) if not has_row(table, key=each.key)):
        if timing:
            measured = timer.time(PlannedModel(candidate.architecture, CIFAR_SHAPE, 10))
            add_row(
                table, key=candidate.key, ratio=round(measured.ratio, 5), reference_ms=round(measured.reference_ms, 3)
            )
            continue
        start = time.process_time()  # Of the one thread, so that other work on the machine does not count.
        first = runner.run(trials.evaluation(candidate.architecture, 0, "select"), "", SILENT).outcome.score
        second = runner.run(trials.evaluation(candidate.architecture, 1, "confirm"), "", SILENT).outcome.score
        assert first and second
        seconds = round((time.process_time() - start) / 2, 3)
        add_row(table, key=candidate.key, first_error=first.error, second_error=second.error, seconds=seconds)


if __name__ == "__main__":
    typer.run(main)
