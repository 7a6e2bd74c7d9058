"""Tests under Triton's interpreter. It is chosen as Triton is imported, so test_gpu_paths.py gives them a process.

By hand: TRITON_INTERPRET=1 pytest -n0 tests/training/interpreted_kernels.py

The interpreter cannot multiply in bfloat16, so float16 stands in for it.
"""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from triton.runtime.interpreter import GridExecutor, InterpreterBuilder

from nas.models.builder import build_network
from nas.models.classifier import logits_of
from nas.training.backends import triton_kernels
from nas.training.backends.gpu import use_mean_pools, use_triton
from nas.training.backends.gpu_checks import triton_blocks_work
from nas.training.backends.triton_block import TritonBlock
from search_spaces.plan import plan_network
from search_spaces.shapes import Shape
from tests.training.test_training import trainer_of, training_of
from tests.training.wired_blocks import (
    CPU,
    TWO_BLOCKS,
    block_of,
    fresh_checks,  # noqa: F401
    random_wiring,
    results_of,
    whole_number_block,
    whole_numbers,
)


@pytest.fixture(autouse=True)
def small_checks(monkeypatch):
    monkeypatch.setattr("nas.training.backends.gpu_checks._MIN_PIXELS", 1)


@pytest.fixture
def launches(monkeypatch):
    """Fails a launch that would go wrong only on a GPU: one that leaves its tensors, or whose programs could race."""
    launch, load, store = (
        GridExecutor.__call__,
        InterpreterBuilder.create_masked_load,
        InterpreterBuilder.create_masked_store,
    )
    reads, writes, names = [], [], []

    def watched_load(builder, pointers, mask, *rest):
        reads.append(pointers.data[mask.data])
        return load(builder, pointers, mask, *rest)

    def watched_store(builder, pointers, values, mask, *rest):
        writes.append(pointers.data[mask.data])
        return store(builder, pointers, values, mask, *rest)

    def watched_launch(executor, *arguments, **options):
        reads.clear()
        writes.clear()
        launch(executor, *arguments, **options)
        read, written = np.concatenate(reads), np.concatenate(writes)
        assert np.diff(np.sort(written)).all(), "an element is written twice"
        assert not np.isin(read, written, kind="sort").any(), "an element is both read and written"
        touched, tensors = np.concatenate([read, written]), filter(torch.is_tensor, arguments)
        inside = [(each.data_ptr() <= touched) & (touched < each.data_ptr() + each.nbytes) for each in tensors]
        assert np.any(inside, axis=0).all(), "an element is out of bounds"
        names.append(executor.fn.__name__)

    monkeypatch.setattr(InterpreterBuilder, "create_masked_load", watched_load)
    monkeypatch.setattr(InterpreterBuilder, "create_masked_store", watched_store)
    monkeypatch.setattr(GridExecutor, "__call__", watched_launch)
    return names


@pytest.mark.parametrize(
    ("layers", "batch", "shape"),
    [
        (1, 1, Shape(32, 1, 1)),
        (4, 130, Shape(1, 1, 1)),
        (7, 3, Shape(70, 5, 7)),
        (3, 9, Shape(64, 8, 8)),
        (4, 2, Shape(33, 3, 32)),
        (3, 15, Shape(16, 9, 1)),
        (2, 1, Shape(20, 2, 131)),
        (3, 4, Shape(48, 7, 9)),  # Exactly two tiles with a halo.
    ],
    ids=str,
)
def test_a_block_gives_the_plain_ones_outputs_and_gradients(layers, batch, shape, launches):
    plain = block_of(random_wiring(layers, seed=batch), shape, transition=10 if min(shape[1:]) > 1 else None)
    if batch * shape.pixels == 1:
        plain.entry.eval()
    features = torch.randn(batch, *shape)
    upstream = torch.randn_like(plain(features))
    results = results_of(TritonBlock(plain, torch.float32), features, upstream)
    assert launches.count("_layer") == layers
    for ours, expected in zip(results, results_of(plain, features, upstream), strict=True):
        torch.testing.assert_close(ours, expected, rtol=0, atol=1e-4 * max(1, expected.abs().max().item()))


def test_a_deep_block_is_exact_on_whole_numbers_under_autocast():
    plain = whole_number_block(random_wiring(16, seed=0), shape := Shape(40, 3, 5))
    features = whole_numbers(2, *shape).to(memory_format=torch.channels_last)
    upstream = whole_numbers(*plain(features).shape)
    with torch.autocast("cpu", torch.float16):
        ours = results_of(TritonBlock(plain, torch.float16), features.half(), upstream.half())
    torch.testing.assert_close(ours, results_of(plain, features, upstream), rtol=0, atol=0, check_dtype=False)
    assert [each.dtype for each in ours[:3]] == [torch.float16, torch.float16, torch.float32]
    # Fused optimisers need each gradient to lie as its weight does.
    assert [each.stride() for each in ours[2:]] == [each.stride() for each in plain.parameters()]


def test_a_diverged_layer_shows_in_the_output():
    plain = block_of(((0,), (1,), (2,)), shape := Shape(8, 2, 2))
    torch.nn.init.constant_(plain.layers[0].conv.bias, torch.nan)
    assert TritonBlock(plain, torch.float32)(torch.randn(2, *shape)).isnan().all()


def test_chunks_beyond_two_billion_elements_are_found():
    """One program of each kernel. Only the pages that it touches take memory."""
    first_pixels, weights = whole_numbers(256, 32).half(), whole_numbers(9, 32, 32).half()

    def results(pixels):
        nodes = torch.empty(pixels + len(first_pixels), 32, dtype=torch.float16)
        nodes[pixels:] = first_pixels
        layer, parts, ends = nodes.new_zeros(128, 32), torch.zeros(weights.shape), torch.tensor([1, 1]).int()
        table, first, count, column, columns, halo = torch.tensor([0, 1]).int(), 0, 1, -1, 0, 0
        triton_kernels._layer[(1,)](
            layer, torch.zeros(32), layer, nodes, weights, table, first, count, column, columns, pixels, 8, 8, halo
        )
        triton_kernels._weight_gradients[1, 1](parts, nodes, nodes, ends, pixels, 1, 8, 8)
        return layer, parts

    far, near = results(2**26), results(256)
    assert all(each.any() for each in near)
    torch.testing.assert_close(far, near, rtol=0, atol=0)


def test_a_training_through_the_kernels_follows_the_plain_one(digits, monkeypatch):
    monkeypatch.setattr("nas.training.trainer.has_native_bfloat16", lambda _: False)
    evaluation = training_of(digits, architecture=TWO_BLOCKS)
    steps = {"batch": 8, "epochs": 8 * 8 / len(evaluation.split.training)}
    evaluation = replace(evaluation, recipe=evaluation.recipe.model_copy(update=steps))
    fast, plain = trainer_of(evaluation), trainer_of(evaluation)
    network, plan = fast.model.network, evaluation.model.plan
    assert use_triton(network, plan, CPU, torch.float32) == ("triton blocks 1-2",)
    assert use_mean_pools(network, CPU, torch.float32) == ("mean pools",)
    start = deepcopy(network.block1.layers[0].conv.weight)
    for trainer in (fast, plain):
        while trainer.done < evaluation.steps:
            trainer.step()
    torch.testing.assert_close(fast.losses, plain.losses, rtol=0.01, atol=0)
    ours, expected = (trainer.model.network.block1.layers[0].conv.weight - start for trainer in (fast, plain))
    assert (ours - expected).norm() < 0.05 * expected.norm()

    plain.model.load_state_dict(fast.finish().state_dict())
    pixels = evaluation.split.scored.pixels
    assert torch.equal(logits_of(fast.model, pixels), logits_of(plain.model, pixels))


@pytest.fixture
def network_and_plan():
    plan = plan_network(TWO_BLOCKS, 10, Shape(3, 20, 28))
    return build_network(plan), plan


def test_the_check_leaves_weights_statistics_and_random_numbers_alone(network_and_plan):
    network, plan = network_and_plan
    state, random_state = deepcopy(network.state_dict()), torch.get_rng_state()
    assert use_triton(network, plan, CPU, torch.float16) == ("triton blocks 1-2",)
    torch.testing.assert_close(network.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(parameter.grad is None for parameter in network.parameters())


class Altered:
    """A kernel with one argument changed."""

    def __init__(self, kernel, name, change):
        self.kernel, self.place, self.change = kernel, kernel.arg_names.index(name), change

    def __getitem__(self, grid):
        def launch(*arguments, **options):
            altered = [self.change(each) if place == self.place else each for place, each in enumerate(arguments)]
            self.kernel[grid](*altered, **options)

        return launch


@pytest.mark.parametrize(
    ("kernel", "argument", "change"),
    [
        ("_layer", "height", lambda height: 2 * height),
        ("_chunk_gradient", "is_layer", lambda _: 1),
        ("_chunk_gradient", "tile_sums", lambda sums: sums.fill_(torch.nan).clone()),
        ("_weight_gradients", "height", lambda height: 2 * height),
    ],
    ids=["outputs cross images", "the input has a ReLU", "biases get no gradient", "weights' gradients cross images"],
)
def test_a_wrong_kernel_is_not_used(kernel, argument, change, network_and_plan, monkeypatch):
    monkeypatch.setattr(triton_kernels, kernel, Altered(getattr(triton_kernels, kernel), argument, change))
    network, plan = network_and_plan
    with pytest.warns(UserWarning, match="Triton's kernels are not used.*differ"):
        assert use_triton(network, plan, CPU, torch.float16) == ()
    assert not any(isinstance(module, TritonBlock) for module in network.modules())


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("Triton Error [CUDA]: out of memory")]
)
def test_running_out_of_memory_is_no_verdict_on_the_kernels(error, monkeypatch):
    def fail(_):
        raise error

    with monkeypatch.context() as patch, pytest.raises(torch.OutOfMemoryError, match="out of memory"):
        patch.setattr(triton_kernels, "_layer", Altered(triton_kernels._layer, "nodes", fail))
        triton_blocks_work(CPU, torch.float16, 2, 2)
    assert triton_blocks_work(CPU, torch.float16, 2, 2)
