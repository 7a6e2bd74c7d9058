import gc

import pytest
import torch

import nas
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.timer import Timer
from nas.training.recipes import RECIPES
from search_spaces.shapes import Shape
from tests.conftest import TINY
from tests.training.test_training import error_after, model_of, trainer_of, training_of

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]
CUDA = torch.device("cuda", 0)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_graphed_training_learns(digits, recipe):
    trainer = trainer_of(training_of(digits, recipe, epochs=8), CUDA)
    assert error_after(digits, trainer) < 30
    assert trainer.is_graphed


def test_a_step_never_waits_for_the_host(digits):
    trainer = trainer_of(training_of(digits), CUDA)
    for _ in range(5):
        trainer.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.losses[5] > 0


def test_latency_follows_the_size_of_the_network():
    dense, sparse = Timer(TorchRuntime(CUDA), 100, Shape.rgb(32)).time_together(
        [model_of(n) for n in ("baseline-53", "shortnet2-43")]
    )
    assert dense.ms > sparse.ms > 0


def test_memory_stays_flat_across_50_trials():
    def held_after(trials):
        nas.run_search(**TINY, trials=trials, device="cuda")
        gc.collect()
        return torch.cuda.memory_allocated()

    early = held_after(5)
    assert held_after(50) < early + 2**24
