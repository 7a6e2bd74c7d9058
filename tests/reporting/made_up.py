"""Studies in memory, with the results that a test needs."""

from dataclasses import replace

import numpy as np

from nas.storage.runs.result import RunResult
from nas.storage.studies.records import ConfirmationRecord, RunRecord
from nas.training.evaluation import Outcome
from search_spaces.outside import Outside
from tests.conftest import FIXTURES
from tests.stats.test_comparison import seeds_of

HOSTILE = "</script><b>x</b>"
STORED_RUN = RunResult.read(FIXTURES / "format-1/run/result.json")


def with_errors(study, errors):
    """`errors` by trial number. None fails the trial."""

    def changed(trial):
        error = errors.get(trial.number, trial.outcome.score.error)
        if error is None:
            return replace(trial, state="failed", outcome=Outcome(failure="out of memory"))
        return replace(trial, outcome=Outcome(score=trial.outcome.score.model_copy(update={"error": error})))

    return replace(study, attempts=list(map(changed, study.attempts)))


def with_outside_trial(study, number):
    trial, outside = study.attempts[number], Outside(source="timm:x", key=study.attempts[number].candidate.key)
    changed = replace(trial, candidate=trial.candidate.model_copy(update={"architecture": outside}), params={})
    attempts = [changed if each is trial else each for each in study.attempts]
    return replace(study, attempts=attempts, settings=study.settings.model_copy(update={"pins": (outside,)}))


def confirmed(study, errors, seeds=7, noise=0):
    """`errors` are shares, by trial number."""
    random = np.random.default_rng(1)
    difficulty = random.random(5000)
    records = [
        ConfirmationRecord(
            key=(point := study.point(number)).key, rung=point.rung, seed=seed, outcome=Outcome(score=score)
        )
        for number, error in errors.items()
        for seed, score in seeds_of(random, difficulty, error, seeds, noise).items()
    ]
    settings = study.settings.model_copy(update={"planned_seeds": seeds})
    return replace(study, settings=settings, records=study.records + records)


def retrained(study, errors, seeds=5, *, epochs=16, split="test", noise=0):
    """`errors` are shares, by trial number or by architecture."""
    random, records = np.random.default_rng(0), []
    difficulty = random.random(5000)
    for network, error in errors.items():
        architecture = study.point(network).architecture if isinstance(network, int) else network
        costs = study.settings.model(architecture).costs
        fields = {"key": architecture.key, "name": architecture.name, "params": costs.params, "macs": costs.macs}
        fields |= {"data": study.settings.data, "epochs": epochs, "split": split, "link_weights": ()}
        fields |= {"latency_setup": study.setup, "latency_ms": costs.macs / 1e6}
        for seed, score in seeds_of(random, difficulty, error, seeds, noise).items():
            result = STORED_RUN.model_copy(update=fields | {"seed": seed, "score": score})
            records.append(RunRecord(result=result, architecture=architecture, planned_seeds=seeds))
    return replace(study, records=study.records + records)
