"""Rungs: who climbs, when, and what a stop or a later rung does to that."""

import threading
from pathlib import Path

import pandas as pd
import pytest

import nas
from benchmarks.stubs import StubRunner, StubTimer, stub_ladder, stub_score
from nas.models.model import resolve_network
from nas.sampling.rivals import to_confirm
from nas.storage.studies.settings import Limits
from nas.system.errors import TrainingError
from nas.training.evaluation import Outcome
from nas.workers.schedule import Invocation, Schedule
from tests.conftest import FIXTURES, TINY
from tests.studies import keys, read, run_stubbed

LADDER = stub_ladder(1, 4, 16)


class Logging(StubRunner):
    """Keeps the name, epochs and seed of each training. `script` gets the same, and may give the outcome."""

    def __init__(self, script=lambda *_: None, seconds=0):
        super().__init__(seconds)
        self.script, self.log = script, []

    def train_and_score(self, evaluation, *arguments):
        self.log.append(entry := (evaluation.model.name, evaluation.recipe.epochs, evaluation.seed))
        usual = super().train_and_score(evaluation, *arguments)
        return usual._replace(outcome=self.script(*entry) or usual.outcome)


def counts(study):
    return [len(study.points_at(rung)) for rung in range(3)]


def test_the_promising_climb_while_trials_still_begin_and_the_top_rung_gives_the_front():
    study, _ = run_stubbed(30, pins=(), runner=(runner := Logging()), **LADDER)
    assert counts(study) == [30, 11, 7]
    assert [epochs for _, epochs, _ in runner.log].index(4) < 20
    for rung in (0, 1):
        assert (study.front_at(rung)[0].key, rung + 1) in study.promotions
    nas.write_report()
    table = pd.read_csv(study.location.table, index_col="key")
    assert table.epochs.value_counts().to_dict() == {1: 19, 4: 4, 16: 7}
    assert set(table.epochs[table.on_front]) == {16}
    top = study.points_at(2)[0]
    assert table.val_error[top.key] == top.error
    assert table.train_seconds[top.key] == pytest.approx(3 * top.outcome.train_seconds, abs=0.001)


@pytest.mark.parametrize(("most", "has_all"), [(100, True), (5, False)])
def test_the_closing_round_has_each_rungs_front_and_the_other_promoted_only_if_few(monkeypatch, most, has_all):
    monkeypatch.setattr("nas.workers.due_timings._MAX_PROMOTED_TO_TIME", most)
    study, _ = run_stubbed(60, pins=(), objectives=("error", "latency"), **LADDER)
    timed = {record.key for record in study.timings if record.round}
    assert timed >= {point.key for rung in range(3) for point in study.front_at(rung)}
    assert (timed >= {key for key, _ in study.promotions}) == has_all


def test_a_large_closing_round_is_timed_in_parts_and_no_network_twice(monkeypatch):
    monkeypatch.setattr("nas.workers.due_timings._MAX_TIMED_TOGETHER", 4)
    sizes, together = [], StubTimer.time_together
    monkeypatch.setattr(StubTimer, "time_together", lambda *given: sizes.append(len(given[1])) or together(*given))
    study, _ = run_stubbed(30, pins=(), **LADDER)
    timed = [record.key for record in study.timings if record.round]
    assert max(sizes) == 4 and len(timed) == len(set(timed))
    assert set(timed) >= {point.key for point in (*study.front_at(0), *study.points_at(1))}


@pytest.mark.parametrize(
    ("space", "pin_error", "epochs"),
    [("connectivity", 40, 16), ("connectivity", 70, 1), ("compact", 20, 1)],
    ids=["close", "already far behind", "far larger"],
)
def test_a_pin_climbs_unless_its_verdict_is_foregone_or_it_would_eat_the_search(space, pin_error, epochs):
    runner = Logging(lambda name, *_: not name.startswith("net") and Outcome(score=stub_score(pin_error)))
    study, _ = run_stubbed(12, space=space, runner=runner, confirm=2, **LADDER)
    assert {own for name, own, seed in runner.log if name == "baseline-43" and seed} == {epochs}
    nas.write_report()
    assert pd.read_csv(study.location.verdicts).loc[0, ["epochs", "seeds"]].tolist() == [epochs, 2]


def test_a_stopped_promotion_is_run_again_and_nothing_else_is():
    def stop(_, epochs, __):
        if epochs == 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_stubbed(12, pins=(), runner=(before := Logging(stop)), **LADDER)
    study, _ = run_stubbed(12, pins=(), runner=(after := Logging()), **LADDER)
    run_stubbed(12, name="unbroken", pins=(), runner=(unbroken := Logging()), **LADDER)
    assert before.log[:-1] + after.log == unbroken.log
    assert counts(study) == [12, 5, 3]


def test_a_failed_promotion_keeps_its_lower_result_and_is_tried_again():
    def diverge(_, epochs, __):
        if epochs == 16:
            raise TrainingError("diverged")

    study, _ = run_stubbed(8, pins=(), runner=Logging(diverge), **LADDER)
    assert {point.rung for point in study.front} == {1}
    assert "at the next rung: diverged" in nas.write_report().read_text()
    study, _ = run_stubbed(8, pins=(), invocation=Invocation(8, study.to_retry), **LADDER)
    assert {point.rung for point in study.front} == {2}


def test_workers_share_the_promotions():
    options = {"runner": (runner := Logging(seconds=0.03)), "pins": (), **LADDER}
    workers = [threading.Thread(target=run_stubbed, args=(16,), kwargs=options) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert counts(read()) == [16, 6, 4]
    assert len(set(runner.log)) == len(runner.log) == 26


@pytest.mark.parametrize("limits", [Limits(macs=2e7), Limits(latency=60)], ids=["counted", "timed"])
def test_a_pin_that_breaks_a_limit_trains_last(limits):
    study, _ = run_stubbed(7, limits=limits)
    assert [point.pinned for point in study.points] == [False] * 4 + [True] * 3


def test_a_rung_is_added_to_a_finished_study_and_its_old_command_goes_on(cli):
    options = TINY | {"epochs": 0.3333, "trials": 4}
    first = nas.run_search(**options).study
    with pytest.raises(nas.InputError, match=r"To add a rung, give --epochs 0\.333,MORE"):
        nas.run_search(study="tiny-digits", epochs=1)
    status, output = cli("search", "--study", "tiny-digits", "--epochs", "0.33,1")
    assert status == 0
    assert "promoted to 1 epoch" in output
    study = nas.run_search(**options).study
    assert study.attempts == first.attempts
    assert [budget.epochs for budget in study.settings.ladder] == [0.3333, 1]
    assert {point.rung for point in study.front} == {1}


@pytest.mark.parametrize("epochs", ["4,1", "1,1", "1,x", "1,", "1,2,3,4,5,6,7,8,9", "0,1"])
def test_a_ladder_that_does_not_rise_is_refused(epochs):
    with pytest.raises(nas.InputError, match="--epochs"):
        nas.run_search(**TINY | {"epochs": epochs})


def test_no_pins_leaves_the_spaces_pins_out_but_not_the_users():
    study = nas.run_search(**TINY | {"space": "compact"}, trials=1, no_pins=True, pins=[FIXTURES / "small.json"]).study
    assert [pin.name for pin in study.settings.pins] == ["small"]


def test_the_same_seed_gives_the_same_study_without_latency():
    options = TINY | {"epochs": "0.2,0.5", "trials": 7, "objectives": "error,macs", "confirm": 2}
    one, other = (nas.run_search(**options, study=name).study for name in "ab")
    assert keys(one) == keys(other)
    assert [(point.rung, point.error) for point in one.points] == [(point.rung, point.error) for point in other.points]
    assert Path("studies/a/verdicts.csv").read_text() == Path("studies/b/verdicts.csv").read_text()


def run_on_a_clock(seconds, monkeypatch, **changes):
    """A training takes a second for each epoch and 10M MACs. Gives the study and the share of the time that it used."""
    clock = [(invocation := Invocation(999, seconds=seconds)).started]

    class Timed(StubRunner):
        def train_and_score(self, evaluation):
            usual = super().train_and_score(evaluation)
            taken = usual.outcome.train_seconds * evaluation.recipe.epochs
            clock[0] += taken
            return usual._replace(outcome=usual.outcome.model_copy(update={"train_seconds": taken}))

    monkeypatch.setattr("nas.workers.schedule.time", type("Clock", (), {"time": lambda: clock[0]}))
    study, _ = run_stubbed(999, runner=Timed(), invocation=invocation, limits=Limits(macs=6e7), **LADDER | changes)
    return study, (clock[0] - invocation.started) / seconds


def test_a_limited_time_has_room_for_the_last_promotions_and_for_confirming_the_pins_that_train_last(monkeypatch):
    study, used = run_on_a_clock(1500, monkeypatch, confirm=3)
    assert sum(point.pinned and point.error is not None for point in study.points) == 3
    assert len(study.confirmations) == 3 * len(to_confirm(study))
    assert 0.7 < used <= 1


def test_a_search_that_is_cut_short_confirms_its_highest_rung_first(monkeypatch):
    study, _ = run_on_a_clock(900, monkeypatch, confirm=4)
    rungs = [record.rung for record in study.confirmations]
    assert rungs[:5] == [2, 2, 2, 2, 0]
    assert len(rungs) < 4 * len(to_confirm(study))


def test_a_model_from_outside_climbs_however_far_behind_it_starts():
    runner = Logging(lambda name, *_: name.startswith("torchvision") and Outcome(score=stub_score(85)))
    pin = resolve_network("torchvision:mobilenet_v3_small")
    study, _ = run_stubbed(8, pins=(pin,), runner=runner, limits=Limits(macs=5e6), **LADDER)
    assert [point.rung for point in study.points if point.pinned] == [2]


def test_once_one_worker_finds_the_time_for_trials_up_no_other_begins_one(monkeypatch):
    invocation, answers = Invocation(99, seconds=1e6), iter([False, False, True])
    monkeypatch.setattr(Schedule, "_is_time_to_close", lambda *_: next(answers, False))
    for _ in ("first worker", "second worker"):
        study, reason = run_stubbed(99, pins=(), invocation=invocation)
        assert (len(study.trials), reason) == (3, "The time is up.")
