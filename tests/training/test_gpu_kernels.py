"""The Triton kernels on a real device. On whole numbers they must be exact, so that one wrong element shows."""

import pytest
import torch

from nas.models.builder import build_network
from nas.models.classifier import move_to
from nas.system.devices import has_native_bfloat16
from nas.training.backends.gpu import speed_up_on_gpu
from nas.training.recipes import RECIPES
from search_spaces.plan import plan_network
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE, Shape
from search_spaces.wiring import FAMILIES, wire
from tests.training.test_gpu_paths import CUDA, needs_triton, python
from tests.training.test_training import error_after, trainer_of, training_of
from tests.training.wired_blocks import TWO_BLOCKS, random_wiring, results_of, whole_number_block, whole_numbers

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not (torch.cuda.is_available() and has_native_bfloat16(CUDA)), reason="no GPU with bfloat16"),
    needs_triton,
]


def example(wiring, batch, shape):
    """A fast block, its input and its output's gradient on the device, and the plain block's results on the CPU."""
    from nas.training.backends.triton_block import TritonBlock

    plain, features = whole_number_block(wiring, shape), whole_numbers(batch, *shape)
    upstream = whole_numbers(batch, *plain(features[:1]).shape[1:])
    expected = results_of(plain, features, upstream)
    move_to(plain, CUDA)
    inputs = (each.to(CUDA, torch.bfloat16, memory_format=torch.channels_last) for each in (features, upstream))
    return TritonBlock(plain, torch.bfloat16), *inputs, expected


def assert_exact(ours, expected):
    torch.testing.assert_close(ours, expected, rtol=0, atol=0, check_dtype=False, check_device=False)


@pytest.mark.parametrize(
    ("wiring", "batch", "shape"),
    [
        (wire(FAMILIES["dense"], 8), 32, Shape(64, 32, 32)),
        (wire(FAMILIES["power-of-two"], 10), 128, Shape(48, 16, 16)),
        (wire(FAMILIES["densenet"], 16), 100, Shape(200, 8, 8)),
        (wire(FAMILIES["harmonic"], 8), 33, Shape(72, 4, 4)),
        (random_wiring(12, seed=0), 37, Shape(70, 7, 13)),
        (random_wiring(5, seed=1), 3, Shape(33, 21, 150)),
        (random_wiring(4, seed=2), 300, Shape(1, 1, 1)),
        (random_wiring(1, seed=3), 1, Shape(32, 1, 1)),
    ],
    ids=lambda value: value.label if isinstance(value, Shape) else "",
)
def test_a_block_gives_the_plain_ones_outputs_and_gradients_every_time(wiring, batch, shape):
    fast, features, upstream, expected = example(wiring, batch, shape)
    for _ in range(5):
        assert_exact(results_of(fast, features, upstream), expected)


def test_a_block_of_more_than_two_billion_elements():
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info(CUDA)[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of free GPU memory")
    fast, features, upstream, expected = example(wire(FAMILIES["chain"], 8), 1, Shape(32, 32, 32))
    batch = 2**13 + 1  # So that the last chunk starts beyond 2³¹.
    copies = (each.expand(batch, -1, -1, -1) for each in (features, upstream))
    output, of_features, *of_parameters = results_of(fast, *copies)
    assert_exact((output[-1:], of_features[-1:]), expected[:2])
    for ours, of_one in zip(of_parameters, expected[2:], strict=True):
        assert (ours.cpu() / batch - of_one).norm() <= 0.01 * of_one.norm()


def test_graphs_of_several_blocks_replay_at_once_on_their_own_streams():
    examples = [example(random_wiring(6, seed), 64, Shape(40, 8, 8)) for seed in range(4)]
    replays = []
    for fast, features, upstream, expected in examples:
        stream, graph, captured = torch.cuda.Stream(), torch.cuda.CUDAGraph(), torch.zeros_like(features)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            results_of(fast, captured, upstream)
        with torch.cuda.graph(graph, stream=stream):
            results = results_of(fast, captured, upstream)
        replays.append((stream, graph, captured.copy_(features), results, expected))
    torch.cuda.synchronize()
    for stream, graph, *_ in replays * 20:
        with torch.cuda.stream(stream):
            graph.replay()
    torch.cuda.synchronize()
    for *_, results, expected in replays:
        assert_exact(results, expected)


@pytest.mark.parametrize("shape", [CIFAR_SHAPE, Shape(1, 28, 45)], ids=lambda shape: shape.label)
def test_the_fast_paths_pass_their_checks_without_drawing_random_numbers(shape):
    plan = plan_network(resolve_architecture("shortnet2-43"), 10, shape)
    move_to(network := build_network(plan), CUDA)
    before = torch.get_rng_state(), torch.cuda.get_rng_state(CUDA)
    assert speed_up_on_gpu(network, plan, RECIPES["fast"], CUDA) == ("triton blocks 1-4", "mean pools")
    assert_exact((torch.get_rng_state(), torch.cuda.get_rng_state(CUDA)), before)


def test_a_graphed_training_through_the_kernels_learns(digits):
    from nas.training.backends.triton_block import TritonBlock

    trainer = trainer_of(training_of(digits, epochs=8, architecture=TWO_BLOCKS), CUDA)
    assert isinstance(trainer.model.network.block1, TritonBlock)
    assert error_after(digits, trainer) < 15
    assert trainer.fast_paths == ("bfloat16", "triton blocks 1-2", "mean pools", "TF32 in Muon", "CUDA graph")


def test_without_a_c_compiler_the_kernels_are_not_used(tmp_path):
    script = """
import torch
from nas.training.backends.gpu_checks import triton_blocks_work
assert not triton_blocks_work(torch.device("cuda", 0), torch.bfloat16, 8, 8)
"""
    ended = python("-c", script, CC=str(tmp_path / "missing"), TRITON_CACHE_DIR=str(tmp_path))
    assert "Triton's kernels are not used" in ended.stderr
