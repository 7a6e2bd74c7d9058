import threading
import time

import pytest
import torch

from nas.devices import choose_device
from nas.timing.device_lock import timing_alone, training_shared
from nas.timing.measure import Timer
from search_spaces.errors import InputError
from search_spaces.presets import resolve_architecture
from tests.test_training import CPU, SMALL


def test_a_larger_network_takes_longer():
    small, large = Timer(CPU, 2, 10, 32).time_together([SMALL, resolve_architecture("shortnet2-43")])
    assert large.ms > 3 * small.ms > 0
    assert large.reference_ms == small.reference_ms


def test_trainings_share_a_device_but_stand_still_while_it_is_timed():
    steps, stop, paused = [0, 0], threading.Event(), []

    def train(index):
        with training_shared(CPU) as give_way:
            while not stop.is_set():
                time.sleep(0.002)
                steps[index] += 1
                paused.append(give_way())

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
