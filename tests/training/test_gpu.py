import gc
from dataclasses import replace

import pytest
import torch

import nas
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.timer import Timer
from nas.training.recipes import RECIPES
from nas.training.runner import Runner
from nas.training.training_queue import evaluate
from search_spaces.shapes import Shape
from tests.conftest import TINY
from tests.training.test_training import error_after, model_of, trainer_of, training_of, wired
from tests.training.test_training_queue import together

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]
CUDA = torch.device("cuda", 0)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_graphed_training_learns(digits, recipe):
    trainer = trainer_of(training_of(digits, recipe, epochs=8), CUDA)
    assert error_after(digits, trainer) < 30
    assert "CUDA graph" in trainer.fast_paths


@pytest.mark.parametrize("drawing", ["dropout", "stochastic_depth"])
def test_a_step_that_draws_random_numbers_is_graphed_and_draws_anew_each_time(digits, drawing):
    evaluation = training_of(digits, epochs=8, architecture=wired("dense", "conv-bn-relu"))
    recipe = evaluation.recipe.model_copy(update={drawing: 0.3, "rate": 1e-12, "adam_rate": 0})
    trainer = trainer_of(replace(evaluation, recipe=recipe), CUDA)
    trainer._batches.choose(0)
    trainer._batches.choose = lambda _: None  # With one batch and weights that stand still, only the draws differ.
    torch.cuda.synchronize()
    for _ in range(12):
        trainer.step()
    trainer.stream.wait()
    assert "CUDA graph" in trainer.fast_paths
    assert trainer.losses[4:12].std() > 1e-3


def test_several_at_once_end_as_each_does_alone(digits):
    """Kernels sum in an order that changes from run to run, so the losses are only close."""
    plain = training_of(digits, epochs=0.5)
    dropping = replace(plain, recipe=plain.recipe.model_copy(update={"dropout": 0.2}))
    evaluations = [replace(dropping if seed % 2 else plain, seed=seed) for seed in range(8)]
    for ours, evaluation in zip(together(Runner(CUDA), evaluations), evaluations, strict=True):
        assert "CUDA graph" in ours.outcome.fast_paths
        assert ours.outcome.curve[:10] == pytest.approx(evaluate(Runner(CUDA), evaluation).outcome.curve[:10], abs=0.03)


def test_with_memory_for_only_a_few_all_evaluations_still_end(digits):
    first = training_of(digits, epochs=20, architecture=wired("dense", "conv-bn-relu"))
    first = replace(first, recipe=first.recipe.model_copy(update={"batch": 8192}))
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    evaluate(Runner(CUDA), first)
    total = torch.cuda.get_device_properties(CUDA).total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, 2.5 * torch.cuda.max_memory_reserved() / total))
    try:
        ended = together(Runner(CUDA), [replace(first, seed=seed) for seed in range(6)])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert [each.outcome.failure for each in ended] == [None] * 6


def test_a_step_never_waits_for_the_host(digits):
    trainer = trainer_of(training_of(digits), CUDA)
    for _ in range(5):
        trainer.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    trainer.stream.wait()
    assert trainer.losses[5] > 0


def test_latency_follows_the_size_of_the_network():
    dense, sparse = Timer(TorchRuntime(CUDA), 100, Shape.rgb(32)).time_together(
        [model_of(n) for n in ("baseline-53", "shortnet2-43")]
    )
    assert dense.ms > sparse.ms > 0


def test_memory_stays_flat_across_50_trials():
    def held_after(trials):
        nas.run_search(**TINY, trials=trials, device="cuda", at_once=2)
        gc.collect()
        return torch.cuda.memory_allocated()

    early = held_after(20)  # By then each stream has its workspace.
    assert held_after(50) < early + 2**24
