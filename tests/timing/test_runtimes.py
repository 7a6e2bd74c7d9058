import subprocess
import sys
from itertools import count

import pandas as pd
import pytest

import nas
from nas.timing.runtimes import choice, onnx_runtime
from nas.timing.runtimes.choice import choose_runtime
from nas.timing.setup import Setup, Timing
from nas.timing.timer import Timer
from search_spaces.presets import resolve_architecture
from search_spaces.widths import widen
from tests.conftest import FIXTURES, TINY

SMALL = FIXTURES / "small.json"
WIDE = widen(resolve_architecture(SMALL), 3)


@pytest.mark.parametrize(
    ("given", "stored", "chosen"),
    [
        ({}, None, ("onnx", 1)),
        ({"name": "onnx-int8", "threads": 3, "usual_device": "cuda"}, None, ("onnx-int8", 3)),
        ({}, ("torch", 2), ("torch", 2)),
        ({"usual_device": "cuda"}, ("onnx", 64), ("onnx", 4)),
        ({}, ("torch", None), ("onnx", 1)),
        ({"name": "onnx"}, ("torch", 2), ("onnx", 2)),
    ],
)
def test_what_is_not_given_follows_the_study_and_then_the_device(monkeypatch, given, stored, chosen):
    monkeypatch.setattr(choice, "usable_cores", lambda: 4)
    stored = stored and Setup(hardware="other", runtime=stored[0], threads=stored[1], batch=1)
    setup = choose_runtime(**{"usual_device": "cpu"} | given, stored=stored).setup(1)
    assert (setup.runtime, setup.threads) == chosen


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--runtime onyx", "onnx"),
        ("--runtime onnx --device cuda", "is for the CPU"),
        ("--latency-threads 0", "must be 1 to"),
        ("--latency-threads 9999", "must be 1 to"),
        ("--again", "goes with a study"),
        ("--image-size 32by64", "like 32x64"),
        ("--channels 2", "1 (grey) or 3"),
    ],
)
def test_a_setup_that_cannot_be_is_refused(cli, flags, cause):
    status, output = cli("latency", "--arch", SMALL, *flags.split())
    assert status == 2 and cause in output


def test_int8_times_a_quantised_graph(monkeypatch):
    original, files = onnx_runtime.open_session, []
    monkeypatch.setattr(onnx_runtime, "open_session", lambda *given: files.append(given[0]) or original(*given))
    for runtime in ("onnx", "onnx-int8"):
        nas.time_architectures([SMALL], runtime=runtime, latency_batch=1)
    assert [b"QuantizeLinear" in each for each in files] == [False, False, True, True]


def test_a_study_keeps_its_runtime_and_is_timed_in_others_without_torch():
    nas.run_search(**TINY, trials=1, runtime="torch")
    with pytest.raises(nas.InputError, match="is timed with --runtime torch"):
        nas.run_search(**TINY, trials=2, runtime="onnx")
    assert [setup.runtime for setup in nas.run_search(**TINY, trials=2).study.latencies] == ["torch"]
    program = "import sys; sys.modules['torch'] = None; from nas.__main__ import main; main()"
    subprocess.run([sys.executable, "-c", program, "latency", "--runtime", "onnx-int8"], check=True)
    timed = {setup.runtime: len(latencies) for setup, latencies in nas.time_study()[0].latencies.items()}
    assert timed == {"torch": 2, "onnx-int8": 2}


def test_one_network_has_one_latency_in_the_study_and_in_a_retraining():
    study = nas.run_search(**TINY, trials=2).study
    done = nas.run_retrain(study=study.location.name, trials=[0, 1], archs=[WIDE], epochs=0.01)
    study, setup = nas.time_study()
    keys = [each.first.key for each in done.networks]
    speeds = [[each.latency for each in done.networks], list(pd.read_csv(done.comparison).latency_ms)]
    assert speeds == [pytest.approx([study.latencies[setup][key] for key in keys], abs=1e-4)] * 2
    study = nas.time_study(again=True)[0]
    assert [run.latency_ms for run in study.runs] == [study.latencies[setup][key] for key in keys]


def test_the_seeds_of_a_network_share_a_timing_also_when_one_is_added_later():
    options = {"archs": [SMALL], "dataset": "digits", "epochs": 0.01}
    nas.run_retrain(**options, seeds=2, runtime="torch", latency_batch=2)
    runs = nas.run_retrain(**options, seeds=3).runs.values()
    assert len({(run.latency_ms, run.latency_setup) for run in runs}) == 1


def test_a_machine_that_slows_between_trainings_does_not_change_their_speeds(monkeypatch):
    slowdowns = count(1)

    def equally_fast(_, models):
        return [Timing(ratio=1, reference_ms=next(slowdowns))] * len(models)

    monkeypatch.setattr(Timer, "time_together", equally_fast)
    done = nas.run_retrain(archs=[SMALL, WIDE], dataset="digits", epochs=0.01, seeds=2)
    assert [run.latency_ms for run in done.runs.values()] == [1] * 4


def test_a_network_that_is_too_large_to_time_costs_no_other_its_run(monkeypatch, tmp_path):
    time_together = Timer.time_together

    def without_memory_for_wide(timer, models):
        if any(model.key == WIDE.key for model in models):
            raise MemoryError
        return time_together(timer, models)

    monkeypatch.setattr(Timer, "time_together", without_memory_for_wide)
    with pytest.raises(nas.TrainingError, match=r"out of memory.* The other runs are finished"):
        nas.run_retrain(archs=[SMALL, WIDE], dataset="digits", epochs=0.01, latency_batch=2)
    assert [path.parent.name.split("-")[0] for path in tmp_path.glob("runs/*/result.json")] == ["small"]
