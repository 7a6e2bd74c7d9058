"""What counts as a network's fault, and what must surface as ours."""

import gc
import weakref
from pathlib import Path

import pytest
import torch

import nas
from nas.timing.timer import Timer
from nas.training.trainer import Trainer
from tests.conftest import FIXTURES, ROOT, TINY, TINY_FLAGS, command
from tests.studies import read, run_stubbed
from tests.workers.test_workers import Scripted, raising, states
from tests.workflows.test_retraining import SMALL


def multiply_wrong_shapes(*_):
    return torch.ones(2, 3) @ torch.ones(2, 3)


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported",
        "MPS backend out of memory (MPS allocated: 1.49 GiB)",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.",
    ],
)
def test_other_systems_words_for_it_are_out_of_memory(message):
    study, _ = run_stubbed(1, runner=raising(RuntimeError(message)))
    assert study.trials[0].outcome.failure == f"out of memory: {message.splitlines()[0]}"


def test_a_failed_allocation_fails_the_trial_and_frees_its_tensors_at_once():
    def allocate(_):
        assert all(tensor() is None for tensor in earlier)
        earlier.append(weakref.ref(weights := torch.ones(1)))
        weights.new_empty(2**60)

    earlier = []
    gc.disable()
    try:
        study, _ = run_stubbed(3, runner=Scripted(allocate))
    finally:
        gc.enable()
    assert [trial.outcome.failure.partition(":")[0] for trial in study.trials] == ["out of memory"] * 3


def test_a_bug_fails_no_trial_and_the_search_goes_on_once_it_is_mended():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        run_stubbed(2, runner=Scripted(multiply_wrong_shapes))
    assert states(read()) == ["running"]
    assert states(run_stubbed(2)[0]) == ["complete"] * 2


@pytest.mark.parametrize(
    ("owner", "method", "call"),
    [
        (Trainer, "step", lambda: nas.run_search(**TINY, trials=1)),
        (Trainer, "finish", lambda: nas.run_retrain(**SMALL | {"epochs": 0.1}, seeds=2)),
        (Timer, "time_together", lambda: nas.run_search(**TINY, trials=1)),
        (Timer, "time_together", lambda: nas.time_architectures([FIXTURES / "small.json"])),
        (Timer, "time_together", lambda: run_stubbed(1) and nas.time_study()),
    ],
    ids=["search", "retrain", "timing a trial", "timing architectures", "timing a study"],
)
def test_a_bug_surfaces_as_it_is(monkeypatch, owner, method, call):
    monkeypatch.setattr(owner, method, multiply_wrong_shapes)
    with pytest.raises(RuntimeError, match="cannot be multiplied") as raised:
        call()
    assert raised.traceback[-1].name == "multiply_wrong_shapes"


def test_a_bug_in_a_worker_ends_the_search_with_its_traceback(monkeypatch, tmp_path):
    Path("sitecustomize.py").write_text(
        "from nas.training.trainer import Trainer\n"
        "def buggy_finish(self): raise RuntimeError('a bug')\n"
        "Trainer.finish = buggy_finish"
    )
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{tmp_path}")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    done = command("search", *TINY_FLAGS, "--trials", 2, "--workers", 2)
    assert done.returncode == 1
    assert "RuntimeError: a bug" in done.stderr
    assert "in buggy_finish" in done.stderr
    assert "Starting another" not in done.stdout
    assert set(states(read())) == {"running"}
