"""Studies without training, for measuring and testing everything around it. Their errors are made up."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

import torch

from nas.data.description import DataInfo, DataSource
from nas.sampling.proposals import Proposer
from nas.stats.scores import Score
from nas.storage.studies.location import Location
from nas.storage.studies.records import Outcome, TimingRecord
from nas.storage.studies.settings import Budget, Limits, StudySettings
from nas.storage.studies.snapshot import Study
from nas.system.progress import SILENT, Progress
from nas.timing.setup import Setup, Timing
from nas.training.recipes import RECIPES
from search_spaces.architecture import Architecture
from search_spaces.costs import count_costs
from search_spaces.presets import resolve_architecture
from search_spaces.space import Space

SETUP = Setup(hardware="stub", batch=100)


def stub_settings(space: Space, **changes: Any) -> StudySettings:
    data = DataInfo(
        name="stub", classes=tuple("0123456789"), image_size=32, images=1, fingerprint="", flips=False, balanced=False
    )
    fields = {
        "space": space,
        "data": data,
        "budget": Budget(recipe=RECIPES["fast"], steps=1, epochs=1, half_resolution=False),
        "objectives": ("error", "latency", "params"),
        "limits": Limits(),
        "seed": 0,
        "setup": SETUP,
        "guessing_error": 90,
        "source": DataSource(),
        "pins": tuple(map(resolve_architecture, space.pins)),
        "trials": 50,
        "confirm": 0,
        "sampler": "random",
    }
    return StudySettings.model_validate(fields | changes)


def stub_score(error: float) -> Score:
    return Score(error=error, loss=0, counts=(8,), balanced=False, mistakes="AA==")


class StubRunner:
    """Larger networks get lower errors, with noise."""

    device = torch.device("cpu")

    def __init__(self, seconds: float = 0) -> None:
        self._seconds = seconds

    def run(
        self, architecture: Architecture, seed: int, split: str, progress: Progress, between_slices: Callable[[], None]
    ) -> Outcome:
        time.sleep(self._seconds)
        macs = count_costs(architecture).macs
        error = 120 - 4 * math.log(macs) + Random(f"{architecture.key} {seed}").gauss(0, 1)
        return Outcome(
            score=stub_score(round(error, 2)), train_seconds=macs / 1e7, curve=(2.0, 1.5, 1.2), device="stub"
        )


class StubTimer:
    def __init__(self, setup: Setup = SETUP, slowness: float = 1) -> None:
        self.setup, self._slowness = setup, slowness

    def time(self, architecture: Architecture) -> Timing:
        costs = count_costs(architecture)
        return Timing(ratio=(costs.macs + 10 * costs.traffic_bytes) / 1e6, reference_ms=self._slowness)

    def time_together(self, architectures: list[Architecture]) -> list[Timing]:
        return list(map(self.time, architectures))


def simulate(settings: StudySettings, trials: int) -> Study:
    """A study in memory, of this many stubbed trials."""
    study, proposer = Study(Location("simulated"), settings, [], []), Proposer(settings)
    for _ in range(trials):
        trial = proposer.propose(study, settings.setup)
        architecture = trial.candidate.architecture
        outcome = StubRunner().run(architecture, settings.seed, "select", SILENT, lambda: None)
        timing = TimingRecord(key=trial.candidate.key, setup=settings.setup, timing=StubTimer().time(architecture))
        attempts = [*study.attempts, replace(trial, state="complete", outcome=outcome)]
        study = replace(study, attempts=attempts, records=[*study.records, timing])
    return study
