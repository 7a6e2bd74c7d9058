import gc
import math
import os
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace

import optuna
import pytest
import torch

import nas
from benchmarks.stubs import SETUP, StubRunner, StubTimer, simulate, stub_data, stub_ladder, stub_score, stub_settings
from nas.reporting.panels.method import method_facts
from nas.reporting.tables import front_rows
from nas.sampling.proposals import Proposer
from nas.sampling.rivals import to_confirm
from nas.storage.studies.hosts import single_host
from nas.storage.studies.location import Location
from nas.storage.studies.records import TimingRecord
from nas.storage.studies.settings import Limits
from nas.storage.studies.store import open_study
from nas.system.devices import using_threads
from nas.system.errors import TrainingError
from nas.system.progress import SILENT
from nas.timing.setup import Setup, Timing
from nas.training.evaluation import Outcome
from nas.workers import leases
from nas.workers.durations import search_seconds
from nas.workers.leases import Leaseholder
from nas.workers.schedule import MAX_DEATHS, Invocation
from nas.workers.timings import complete_timings
from nas.workflows.searching.announcement import announce
from search_spaces.space import load_space
from tests.conftest import FIXTURES
from tests.studies import keys, read, run_stubbed


class Scripted(StubRunner):
    """Calls `script` before each training, with the architecture's name. It may give an outcome of its own."""

    def __init__(self, script, at_once=1):
        super().__init__(at_once=at_once)
        self.script = script

    def outcome(self, model, seed):
        return self.script(model.name) or super().outcome(model, seed)


def raising(error, only=None):
    def script(name):
        if only in (None, name):
            raise error

    return Scripted(script)


def states(study):
    return [trial.state for trial in study.trials]


def test_a_failed_trial_is_recorded_and_the_search_goes_on():
    study, _ = run_stubbed(6, runner=raising(torch.OutOfMemoryError("CUDA"), "shortnet1-43"), sampler="tpe", confirm=1)
    assert states(study) == ["complete", "failed"] + ["complete"] * 4
    assert "out of memory" in study.trials[1].outcome.failure
    assert "out of memory" in nas.write_report().read_text()


def test_several_failures_in_a_row_stop_the_search():
    with pytest.raises(TrainingError, match=r"5 trainings in a row.*diverged"):
        run_stubbed(20, runner=raising(TrainingError("diverged")))
    assert states(read()) == ["failed"] * 5


def test_a_failed_confirmation_is_reported_and_tried_again_on_resume():
    run_stubbed(5)
    with pytest.raises(TrainingError, match="in a row"):
        run_stubbed(5, runner=raising(MemoryError()), confirm=2)
    assert "5 failed: out of memory" in method_facts(read())["Confirming"]
    study, _ = run_stubbed(5, confirm=2, invocation=Invocation(5, read().to_retry))
    assert sum(bool(record.outcome.score) for record in study.confirmations) == 2 * len(to_confirm(study))


def test_an_outage_costs_no_live_worker_its_job(monkeypatch):
    run_stubbed(1)
    with open_study("stub") as storage:
        first, second = Leaseholder(storage, "cpu"), Leaseholder(storage, "cpu")
        first.edit(lambda *_: None)
        second.edit(lambda _, lease: lease.jobs.append("trial 7"))
        monkeypatch.setattr(storage.database, "now", lambda: time.time() + 300)
        assert first.edit(lambda board, _: board.busy) == {"trial 7"}


def test_a_latency_limit_holds_only_in_its_own_setup():
    study, _ = run_stubbed(6, limits=Limits(latency=200))
    with open_study("stub") as storage:
        complete_timings(storage, StubTimer(larger := Setup(hardware="stub", batch=512), slowness=1000), SILENT)
    assert len(front_rows(read(), larger)) == len(study.front) > 0


def test_a_network_too_large_to_time_does_not_hold_up_the_others():
    class Cramped(StubTimer):
        def time(self, architecture):
            if architecture.name == "baseline-43":
                raise MemoryError
            return super().time(architecture)

    run_stubbed(5)
    study, _ = run_stubbed(5, timer=Cramped(board := Setup(hardware="board", batch=100)))
    assert len(study.latencies[board]) == 4


def test_a_network_no_better_than_guessing_is_kept_off_the_front():
    study, _ = run_stubbed(6, runner=Scripted(lambda name: name.startswith("net") and Outcome(score=stub_score(89.9))))
    assert study.front
    assert all(point.pinned for point in study.front)


def test_an_interrupted_trial_is_run_again_however_often():
    for _ in range(MAX_DEATHS + 1):
        with pytest.raises(KeyboardInterrupt):
            run_stubbed(4, runner=raising(KeyboardInterrupt(), "shortnet1-43"))
    assert states(read()) == ["complete", "running"]
    study, _ = run_stubbed(4)
    assert [trial.state for trial in study.attempts] == ["complete"] * 4


@pytest.mark.parametrize("at_once", [1, 4])
def test_a_trial_that_keeps_killing_its_process_is_given_up_and_no_other(monkeypatch, at_once):
    with monkeypatch.context() as patch:
        edit, dead = Leaseholder.edit, []

        def die(name):
            if name == "shortnet1-43":
                dead.append(True)
                raise SystemExit

        def edit_unless_dead(self, change):
            if dead:
                raise OSError("the process is gone, and cannot give its lease back")
            return edit(self, change)

        patch.setattr(Leaseholder, "edit", edit_unless_dead)
        for _ in range(MAX_DEATHS):
            dead.clear()
            with pytest.raises(SystemExit):
                run_stubbed(24, runner=Scripted(die, at_once))
    study, _ = run_stubbed(24)
    assert states(study) == ["complete", "failed"] + ["complete"] * 22
    assert "died" in study.trials[1].outcome.failure


def test_a_late_result_from_an_expired_lease_is_dropped(monkeypatch):
    def overslept(name):
        if name == "shortnet2-43":
            monkeypatch.setattr(leases, "SILENCE_SECONDS", 60)
            run_stubbed(3)
            return Outcome(score=stub_score(1))
        return None

    monkeypatch.setattr(leases, "SILENCE_SECONDS", 0)
    study, _ = run_stubbed(3, runner=Scripted(overslept))
    assert states(study) == ["complete"] * 3
    assert study.points[2].error > 1


def test_workers_never_run_the_same_trial_or_confirmation():
    trained = []

    class Logging(StubRunner):
        def outcome(self, model, seed):
            trained.append((model.key, seed))
            return super().outcome(model, seed)

    options = {"runner": Logging(0.05), "confirm": 2}
    workers = [threading.Thread(target=run_stubbed, args=(10,), kwargs=options) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    study = read()
    assert len(set(keys(study))) == len(study.attempts) == 10
    assert len(set(trained)) == len(trained) == 10 + len(study.confirmations) == 10 + 2 * len(to_confirm(study))


def test_workers_on_one_cpu_share_out_its_cores():
    threads = []
    torch.set_num_threads(4)
    try:
        run_stubbed(1, runner=Scripted(lambda _: threads.append(torch.get_num_threads())))
        with open_study("stub") as storage, (neighbour := Leaseholder(storage, "cpu")).present():
            neighbour.edit(lambda *_: None)
            run_stubbed(2, runner=Scripted(lambda _: threads.append(torch.get_num_threads())))
    finally:
        torch.set_num_threads(1)
    assert threads == [4, 2]


def test_timings_from_different_hardware_never_share_an_axis():
    other = Setup(hardware="other", batch=100)
    first, _ = run_stubbed(4)
    study, _ = run_stubbed(6, timer=StubTimer(other, slowness=10))
    assert study.latencies[SETUP] == first.latencies[SETUP]
    assert study.setup == other
    assert [point.latency for point in study.points[:4]] == pytest.approx(
        [10 * p.latency for p in first.points], rel=1e-3
    )
    stored = optuna.load_study(study_name="stub", storage="sqlite:///studies/stub/study.db")
    assert [trial.values[1] == math.inf for trial in stored.trials] == [False] * 4 + [True] * 2


def test_on_new_hardware_a_sampler_still_learns_from_every_trial():
    study, _ = run_stubbed(6)
    laptop, first = Setup(hardware="laptop", batch=100), study.points[0]
    timing = TimingRecord(key=first.key, setup=laptop, timing=Timing(ratio=first.latency, reference_ms=3))
    guessed = replace(study, records=[*study.records, timing]).guessed_latencies(laptop)
    assert guessed == pytest.approx({point.key: 3 * point.latency for point in study.points}, rel=1e-3)


def test_time_includes_the_confirmation():
    class Slow(StubRunner):
        def outcome(self, *arguments):
            clock[0] += 100
            return super().outcome(*arguments).model_copy(update={"train_seconds": 80})

    clock = [time.time()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nas.workers.schedule.time", type("Clock", (), {"time": lambda: clock[0]}))
        study, reason = run_stubbed(
            99, runner=Slow(), confirm=2, invocation=(invocation := Invocation(99, seconds=3000))
        )
    assert reason == "The time is up."
    assert 2700 < clock[0] - invocation.started <= 3000
    assert len(study.confirmations) == 2 * len(to_confirm(study))


@pytest.mark.parametrize("sampler", ["random", "nsga2"])
def test_trials_are_read_as_optuna_reads_them(sampler):
    ours = run_stubbed(16, space="wiring", sampler=sampler)[0].attempts
    theirs = optuna.load_study(study_name="stub", storage="sqlite:///studies/stub/study.db").trials
    assert [(trial.number, trial.params, trial.sampler_notes) for trial in ours] == [
        (trial.number, trial.params, trial.system_attrs) for trial in theirs
    ]
    assert {type(value) for value in ours[-1].params.values()} == {bool, int, float, str}


def test_a_viewer_that_locks_the_database_does_not_end_the_search():
    def look(_):
        viewer = sqlite3.connect("studies/stub/study.db", check_same_thread=False)
        viewer.execute("BEGIN EXCLUSIVE")
        threading.Timer(5.5, viewer.close).start()  # Longer than SQLite itself waits.

    assert states(run_stubbed(1, runner=Scripted(look))[0]) == ["complete"]


def test_a_second_host_is_refused_while_the_first_runs_and_welcome_later(monkeypatch):
    location = run_stubbed(1)[0].location
    with single_host(location), single_host(location):
        monkeypatch.setattr("socket.gethostname", lambda: "node2.cluster")
        for join in (nas.run_search, nas.run_retrain, nas.time_study):
            with pytest.raises(nas.InputError, match="--storage"):
                join(study="stub", **({} if join is nas.time_study else {"dataset": "digits"}))
        for marker in location.folder.glob(".running.*"):
            os.utime(marker, (0, 0))  # As if the first had been killed long ago.
        with single_host(location):
            assert len(list(location.folder.glob(".running.*"))) == 1


def test_no_network_outlives_its_trial(digits):
    from tests.conftest import TINY

    def live_tensors():
        return sum(type(each) is torch.nn.Parameter for each in gc.get_objects())

    class Watcher(nas.Progress):
        def advance(self, task, done, total):
            if task.startswith("Training") and done == total:
                counts.append(live_tensors())

    counts = []
    gc.collect()
    gc.disable()  # GPU memory is freed by reference counts long before the collector would come round.
    try:
        before = live_tensors()
        study = nas.run_search(**TINY, trials=3, progress=Watcher()).study
    finally:
        gc.enable()
    own = [len(list(study.settings.model(point.architecture).build().parameters())) for point in study.points]
    assert [count - before for count in counts] == own


def test_a_full_disk_leaves_the_earlier_files_intact(monkeypatch):
    run_stubbed(3)
    before = (path := nas.write_report()).read_bytes()

    def write_some(self, content):
        with closing(self.open("wb")) as file:
            file.write(content[:100])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", write_some)
    with pytest.raises(OSError, match="No space"):
        nas.write_report()
    assert path.read_bytes() == before
    assert len(Location("stub").table.read_text().splitlines()) == 4
    assert not list(path.parent.parent.rglob("*.partial"))


@pytest.mark.parametrize(("workers", "expected"), [(1, "about 40 min"), (2, "about 30 min")])
def test_the_announced_time_allows_for_workers_that_use_their_cores_better(workers, expected):
    study, _ = run_stubbed(3)
    runner, said = StubRunner(), []
    runner.estimate_seconds = lambda _: {1: 360, 2: 240}[torch.get_num_threads()]
    progress = nas.Progress()
    progress.say = said.append
    with using_threads(2):
        announce(
            study,
            Proposer(study.settings),
            stub_data(study.settings),
            runner,
            Invocation(13, workers=workers),
            progress,
        )
    assert expected in said[-1]
    assert said[1].endswith({1: "2 threads.", 2: "1 thread in each of 2 workers."}[workers])


def test_the_estimate_of_a_search_is_near_the_training_that_it_then_does():
    settings = stub_settings(load_space(FIXTURES / "tiny.toml"), pins=(), **stub_ladder(1, 4, 16))
    ended = simulate(settings, 30)
    trained = sum(len(ended.points_at(rung)) * budget.steps for rung, budget in enumerate(settings.ladder))
    typical = ended.trials[0].candidate
    estimate = search_seconds(simulate(settings, 0), typical, [], lambda _: 1, trials=30, confirmations=0)
    assert estimate == pytest.approx(trained, rel=0.2)


def test_others_go_on_while_a_worker_samples_and_what_they_took_is_not_begun_again(monkeypatch):
    sample, numbers = Proposer.sample, []

    def slow(self, study, setup, number):
        numbers.append(number)
        if numbers == [0]:
            with open_study("stub") as other:
                trial = sample(self, study, setup, number)
                other.database.locked(lambda: other.begin_trial(trial, self.candidates.distributions))
        return sample(self, study, setup, number)

    monkeypatch.setattr(Proposer, "sample", slow)
    study, _ = run_stubbed(3, pins=())
    assert states(study) == ["complete"] * 3
    assert len(set(keys(study))) == 3


def test_many_networks_are_timed_in_groups_and_one_that_fails_takes_no_other_with_it(monkeypatch):
    monkeypatch.setattr("nas.workers.timings._MANY", 5)
    study, calls = run_stubbed(12, pins=())[0], []

    class Failing(StubTimer):
        def time_together(self, models, rounds=None):
            calls.append((len(models), rounds))
            if study.points[11].key in [model.key for model in models]:
                raise MemoryError
            return super().time_together(models)

    timer = Failing(SETUP.model_copy(update={"batch": 1}))
    with open_study("stub") as opened:
        assert not complete_timings(opened, timer, SILENT)
        assert set(opened.read().latencies[timer.setup]) == set(keys(study)[:11])
    assert calls[:4] == [(10, 1), (2, 1), (1, None), (1, None)]
