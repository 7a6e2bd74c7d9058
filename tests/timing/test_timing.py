import re
import threading
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest
import torch
from filelock import Timeout

import nas
from nas.data import loading
from nas.sampling.proposals import Proposer
from nas.system import device_lock
from nas.system.device_lock import sharing_device, timing_alone
from nas.system.devices import choose_device
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.timer import Timer
from nas.training import runner
from search_spaces.errors import InputError
from search_spaces.shapes import Shape
from tests.conftest import TINY
from tests.training.test_training import CPU, SMALL, model_of

SEARCH = partial(nas.run_search, **TINY, trials=2)
RETRAIN = partial(nas.run_retrain, archs=[SMALL], dataset="digits", epochs=0.1, latency_batch=2)


def test_a_larger_network_takes_longer():
    small, large = Timer(TorchRuntime(CPU), 2, Shape.rgb(32)).time_together([model_of(SMALL), model_of("shortnet2-43")])
    assert large.ms > 3 * small.ms > 0
    assert large.reference_ms == small.reference_ms


def test_architectures_are_timed_against_the_first_without_a_study(cli):
    status, output = cli("latency", "--arch", "shortnet2-43", "--arch", "compact-tiny", "--latency-batch", 2)
    slow, quick = map(float, re.findall(r"([\d.]+)×\s*$", output, re.MULTILINE))
    assert (status, slow) == (0, 1)
    assert quick > 1
    assert not Path("studies").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--arch", "compact-tiny", "--study", "small"), "not both"),
        (("--image-size", 64), "goes with --arch"),
        (("--arch", "compact-tiny", "--image-size", 0), "image size must be"),
        (("--arch", "compact-tiny", "--image-size", 8), "too small for compact-tiny"),
        (("--arch", "compact-tinny"), "compact-tiny"),
    ],
)
def test_a_timing_that_cannot_be_meant_is_refused(cli, flags, cause):
    status, output = cli("latency", *flags)
    assert status != 0 and cause in output


@pytest.fixture
def is_timing_possible():
    def ask():
        with closing(device_lock._locks(CPU)[1]) as users, suppress(Timeout):
            users.acquire_write(blocking=False)
            return True
        return False

    assert ask()
    return ask


@pytest.mark.parametrize(
    ("owner", "work", "command"),
    [
        (Proposer, "sample", SEARCH),
        (runner, "Trainer", SEARCH),
        (runner, "Trainer", RETRAIN),
    ],
)
def test_no_timing_runs_beside_the_work_before_a_training(monkeypatch, is_timing_possible, owner, work, command):
    original, seen = getattr(owner, work), []
    monkeypatch.setattr(owner, work, lambda *arguments: seen.append(is_timing_possible()) or original(*arguments))
    command()
    assert seen and not any(seen)


@pytest.mark.parametrize("command", [SEARCH, RETRAIN])
def test_loading_data_holds_up_no_timing(monkeypatch, is_timing_possible, command):
    original, seen = loading._load_digits, []
    monkeypatch.setattr(loading, "_load_digits", lambda *given: seen.append(is_timing_possible()) or original(*given))
    command()
    assert seen == [True]


def test_trainings_share_a_device_but_stand_still_while_it_is_timed():
    steps, stop, paused = [0, 0], threading.Event(), []

    def train(index):
        with sharing_device(CPU) as pause_for_timing:
            while not stop.is_set():
                time.sleep(0.002)
                steps[index] += 1
                paused.append(pause_for_timing())

    trainers = [threading.Thread(target=train, args=(index,), daemon=True) for index in (0, 1)]
    for trainer in trainers:
        trainer.start()
    while not all(steps):
        time.sleep(0.01)
    with timing_alone(CPU):
        before = list(steps)
        time.sleep(0.3)
        assert steps == before
    while not all(now > then for now, then in zip(steps, before, strict=True)):
        time.sleep(0.01)
    stop.set()
    for trainer in trainers:
        trainer.join()
    assert max(paused) >= 0.3


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_a_missing_device_is_refused():
    with pytest.raises(InputError, match="finds no cuda"):
        choose_device("cuda")
