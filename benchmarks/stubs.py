"""Studies without training, for measuring and testing everything around it. Their errors are made up."""

import base64
import math
import time
from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
import torch

from nas.data.description import DataInfo, DataSource
from nas.data.images import Images
from nas.data.splits import SearchSplits
from nas.models.model import Model
from nas.sampling.promotion import due_promotions
from nas.sampling.proposals import Proposer
from nas.stats.scores import Score
from nas.storage.studies.location import Location
from nas.storage.studies.records import PromotionRecord, TimingRecord, Trial
from nas.storage.studies.settings import Budget, Limits, StudySettings
from nas.storage.studies.snapshot import Study
from nas.timing.setup import Setup, Timing
from nas.training.evaluation import Evaluation, Outcome
from nas.training.recipes import RECIPES
from nas.training.runner import Evaluated, Runner, Training
from nas.workers.trial_data import TrialData
from search_spaces.outside import names_outside_model
from search_spaces.presets import resolve_architecture
from search_spaces.space import Space

SETUP = Setup(hardware="stub", batch=100)
_NO_MISTAKES = base64.b64encode(bytes(625)).decode()
STUB_DATA = DataInfo(
    name="stub", classes=tuple("0123456789"), image_size=32, images=1, fingerprint="", flips=False, balanced=False
)


def stub_settings(space: Space, **changes: Any) -> StudySettings:
    """Without the space's pins from outside, which take seconds to count."""
    wired = [resolve_architecture(pin) for pin in space.named_pins if not names_outside_model(pin)]
    fields = {
        "space": space,
        "data": STUB_DATA,
        "budget": Budget(recipe=RECIPES["fast"], steps=1, epochs=1, half_resolution=False),
        "objectives": ("error", "latency", "params"),
        "limits": Limits(),
        "seed": 0,
        "setup": SETUP,
        "guessing_error": 90,
        "source": DataSource(),
        "pins": (*wired, *(member for member, _ in space.pinned_members())),
        "trials": 50,
        "confirm": 0,
        "sampler": "random",
    }
    return StudySettings.model_validate(fields | changes)


def stub_score(error: float) -> Score:
    return Score(error=error, loss=0, counts=(5000,), balanced=False, mistakes=_NO_MISTAKES)


class _StubTraining:
    steps_left = 0

    def __init__(self, evaluate: Callable[[], Evaluated]) -> None:
        self._evaluate = evaluate

    def offer_step(self) -> bool:
        return False

    def end_slice(self, seconds: float) -> None:
        pass

    def save_if_due(self) -> None:
        pass

    def finish(self, between_batches: Callable[[], object]) -> Evaluated:
        return self._evaluate()


class StubRunner(Runner):
    """Larger networks get lower errors, with noise."""

    def __init__(self, seconds: float = 0, at_once: int = 1) -> None:
        super().__init__(torch.device("cpu"), at_once)
        self._seconds = seconds

    def start(self, evaluation: Evaluation, *_: object) -> Training:
        return _StubTraining(lambda: self.train_and_score(evaluation))

    def train_and_score(self, evaluation: Evaluation) -> Evaluated:
        return Evaluated(self.outcome(evaluation.model, evaluation.seed))

    def outcome(self, model: Model, seed: int) -> Outcome:
        time.sleep(self._seconds)
        macs = model.costs.macs
        error = 120 - 4 * math.log(macs) + Random(f"{model.key} {seed}").gauss(0, 1)
        return Outcome(
            score=stub_score(round(error, 2)), train_seconds=macs / 1e7, curve=(2.0, 1.5, 1.2), device="stub"
        )


def stub_data(settings: StudySettings) -> TrialData:
    none = Images.of(np.zeros((0, 32, 32, 3), np.uint8), np.zeros(0, np.int64), np.zeros(0, np.int64))
    return TrialData(settings.data, SearchSplits(none, none, none), settings.ladder)


class StubTimer:
    def __init__(self, setup: Setup = SETUP, slowness: float = 1) -> None:
        self.setup, self._slowness = setup, slowness

    def time(self, model: Model) -> Timing:
        costs = model.costs
        return Timing(ratio=(costs.macs + 10 * costs.traffic_bytes) / 1e6, reference_ms=self._slowness)

    def time_together(self, models: list[Model], rounds: int | None = None) -> list[Timing]:
        return list(map(self.time, models))


def stub_ladder(*steps: int) -> dict[str, Any]:
    """The settings of rungs of so many steps, which are also their epochs."""
    recipes = [RECIPES["fast"].model_copy(update={"epochs": count}) for count in steps]
    first, *higher = (Budget(recipe=r, steps=int(r.epochs), epochs=r.epochs, half_resolution=False) for r in recipes)
    return {"budget": first, "higher_rungs": tuple(higher)}


def next_trial(proposer: Proposer, study: Study, trials: float = math.inf) -> Trial:
    """Of so many trials, for a worker that is alone."""
    opening = proposer.opening_trial(study, trials - len(study.trials))
    return opening or proposer.sample(study, study.settings.setup, len(study.attempts))


def simulate(
    settings: StudySettings,
    trials: int,
    outcome_of: Callable[[Model, int], Outcome] | None = None,
    timing_of: Callable[[Model], Timing] | None = None,
) -> Study:
    """A study in memory, as one worker would run it. `outcome_of` gets a model and a rung."""
    study, proposer = Study(Location("simulated"), settings, [], []), Proposer(settings)
    outcome_of = outcome_of or (lambda model, rung: StubRunner().outcome(model, settings.seed + 1000 * rung))
    for _ in range(trials):
        trial = next_trial(proposer, study, trials)
        model = settings.model(trial.candidate.architecture)
        timing = TimingRecord(key=model.key, setup=settings.setup, timing=(timing_of or StubTimer().time)(model))
        attempts = [*study.attempts, replace(trial, state="complete", outcome=outcome_of(model, 0))]
        study = replace(study, attempts=attempts, records=[*study.records, timing])
        while point := next(due_promotions(study, (), len(attempts) / trials), None):
            outcome = outcome_of(settings.model(point.architecture), rung := point.rung + 1)
            study = replace(study, records=[*study.records, PromotionRecord(key=point.key, rung=rung, outcome=outcome)])
    return study
