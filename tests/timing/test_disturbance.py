import os
import subprocess
import sys
from itertools import chain, cycle, repeat

import pytest

import nas
from benchmarks.stubs import SETUP, StubTimer
from nas.reporting.panels.verdicts import judge_pins
from nas.storage.studies.settings import Limits
from nas.storage.studies.store import open_study
from nas.system.progress import SILENT
from nas.timing import disturbance
from nas.timing.disturbance import DisturbedError
from nas.timing.runtimes.onnx_runtime import OnnxRuntime
from nas.timing.timer import Timer
from nas.workers.timings import replace_timings
from search_spaces.shapes import CIFAR_SHAPE
from tests.conftest import FIXTURES, TINY_FLAGS, calm
from tests.studies import read, run_stubbed
from tests.training.test_training import SMALL, model_of


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(disturbance, "PATIENCE_SECONDS", 0)


def watch(monkeypatch, limit):
    monkeypatch.setattr(disturbance, limit, calm.LIMITS[limit])


class BusyTimer(StubTimer):
    def __init__(self, disturbed):
        super().__init__()
        self._is_busy = chain(repeat(True, disturbed), repeat(False))

    def time(self, model):
        if next(self._is_busy):
            raise DisturbedError
        return super().time(model)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how long a thread waited")
def test_a_program_on_the_same_core_is_noticed(monkeypatch):
    watch(monkeypatch, "MAX_WAITING")
    cores, spin = os.sched_getaffinity(0), [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    os.sched_setaffinity(0, {min(cores)})
    with subprocess.Popen(spin, stdout=subprocess.PIPE) as other:
        try:
            other.stdout.readline()
            with pytest.raises(DisturbedError):
                Timer(OnnxRuntime(1), 1, CIFAR_SHAPE).time(model_of(SMALL))
        finally:
            other.kill()
            os.sched_setaffinity(0, cores)


class Scripted(OnnxRuntime):
    """Each call takes a second, times the machine's slowness at that moment."""

    def __init__(self, slowness):
        super().__init__(1)
        self.slowness = slowness

    def stopwatch(self, model, batch):
        return lambda _: next(self.slowness)


def test_samples_beside_an_unsteady_reference_are_dropped(monkeypatch):
    watch(monkeypatch, "MAX_DRIFT")
    timer = Timer(runtime := Scripted(chain([1] * 4, [9, 3, 9, 1, 9, 3, 9, 1], repeat(1))), 1, CIFAR_SHAPE)
    assert timer.time(model_of(SMALL)).ms == 1000
    runtime.slowness = cycle([1, 1, 2, 2])
    with pytest.raises(DisturbedError):
        timer.time(model_of(SMALL))


def test_a_steady_load_is_noticed_after_a_calm_timing(monkeypatch):
    watch(monkeypatch, "MAX_SLOWDOWN")
    (timer := Timer(runtime := Scripted(repeat(1)), 1, CIFAR_SHAPE)).time(model_of(SMALL))
    runtime.slowness = repeat(3)
    with pytest.raises(DisturbedError):
        timer.time(model_of(SMALL))


def test_a_disturbed_timing_rejects_nothing_and_is_taken_later():
    study, _ = run_stubbed(5, timer=BusyTimer(10**6), limits=Limits(latency=1e-3), objectives=("error", "params"))
    assert [trial.state for trial in study.attempts] == ["complete"] * 5
    assert (study.timings, study.front) == ([], [])
    study, _ = run_stubbed(5, name="later", timer=BusyTimer(5))
    assert [point.latency for point in study.points] == [
        pytest.approx(StubTimer().time(study.settings.model(point.architecture)).ms, rel=1e-3) for point in study.points
    ]


def test_a_pin_without_a_timing_gets_no_verdict():
    study, _ = run_stubbed(5, timer=BusyTimer(10**6))
    assert {(verdict.kind, "not been timed" in verdict.text) for verdict in judge_pins(study)} == {("no result", True)}


def test_commands_on_a_machine_that_stays_busy_say_so_and_keep_their_work(cli, monkeypatch):
    retrain = ("retrain", "--trial", 0, "--epochs", 0.01, "--out", "run")
    with monkeypatch.context() as busy:
        busy.setattr(disturbance, "MAX_WAITING", -1)
        busy.setattr(disturbance, "_RETRY_SECONDS", 0)
        status, output = cli("search", *TINY_FLAGS, "--trials", 2)
        assert status == 0 and "2 trials could not be timed" in output
        status, output = cli(*retrain)
        assert status == 0 and "1 run could not be timed" in output
        assert [run.latency_ms for run in read().runs] == [None]
        status, output = cli("latency", "--arch", FIXTURES / "small.json", "--latency-batch", 1)
        assert status == 1 and "too busy" in output
    assert cli("latency")[0] == 0 and all(point.latency for point in read().points)
    assert read().runs[0].latency_ms == read().points[0].latency
    (result,) = nas.run_retrain(trials=[0], epochs=0.01, out="run").runs.values()
    assert result.latency_ms == read().points[0].latency


def test_timing_again_replaces_all_or_nothing_and_readmits_what_now_fits():
    limits = Limits(latency=100)
    spoilt, _ = run_stubbed(6, timer=StubTimer(slowness=2), limits=limits, pins=())
    with open_study(None) as storage:
        with pytest.raises(nas.TrainingError, match="stay as they were"):
            replace_timings(storage, BusyTimer(10**6), SILENT)
        assert storage.read().latencies == spoilt.latencies
        replace_timings(storage, StubTimer(slowness=0.002), SILENT)
    expected = {key: pytest.approx(ms / 1000, rel=1e-3) for key, ms in spoilt.latencies[SETUP].items()}
    assert read().latencies[SETUP] == expected
    study, _ = run_stubbed(7, timer=StubTimer(slowness=0.002), limits=limits, pins=())
    assert (study.trials[-1].candidate.key, study.trials[-1].state) == (spoilt.rejected[0].candidate.key, "complete")
