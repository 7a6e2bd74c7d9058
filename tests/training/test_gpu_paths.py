"""The fast paths for a GPU, as far as they can be tested without one."""

import os
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from nas.models.builder import WiredBlock, build_network
from nas.training.backends import gpu
from nas.training.backends.gpu import speed_up_on_gpu, use_mean_pools, use_triton
from nas.training.backends.gpu_checks import triton_blocks_work
from nas.training.backends.links import has_links
from nas.training.backends.mean_pool import MeanPool
from nas.training.recipes import RECIPES
from search_spaces.architecture import Block
from search_spaces.plan import plan_network
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import Shape
from search_spaces.space import load_space
from tests.training.wired_blocks import (
    CPU,
    SPACES,
    TWO_BLOCKS,
    block_of,
    drawn_architectures,
    fresh_checks,  # noqa: F401
    random_wiring,
    results_of,
)

needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="PyTorch brings Triton only on Linux")
CUDA = torch.device("cuda", 0)
SHARED_MEMORY = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}
"""What one program may have, by compute capability."""


def python(*arguments, **environment):
    line = [sys.executable, *map(str, arguments)]
    ended = subprocess.run(line, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended


@needs_triton
def test_the_kernels_under_the_interpreter():
    if version("triton").startswith("3.6."):
        pytest.skip("the interpreter of PyTorch 2.11's Triton fails with today's NumPy")
    tests = Path(__file__).with_name("interpreted_kernels.py")
    python("-m", "pytest", "-n0", "-q", "-p", "no:cacheprovider", tests, TRITON_INTERPRET="1")


@pytest.fixture
def compile_for(monkeypatch, tmp_path):
    """Makes each launch compile for a GPU, just as it would on one, and run nothing. Gives the compiled kernels."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import jit

    run, compiled = jit.JITFunction.run, set()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))

    def choose(capability):
        driver = SimpleNamespace(
            get_current_device=lambda: tmp_path,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
        monkeypatch.setattr(jit, "driver", SimpleNamespace(active=driver))
        monkeypatch.setattr(jit.JITFunction, "run", lambda *a, **k: compiled.add(run(*a, **k | {"warmup": True})))
        return compiled

    return choose


def launch(wiring, batch, shape):
    from nas.training.backends.triton_block import TritonBlock

    block = TritonBlock(block_of(wiring, shape), torch.bfloat16)
    block.entry.eval()
    block(torch.ones(batch, *shape, dtype=torch.bfloat16)).sum().backward()


@needs_triton
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("capability", SHARED_MEMORY)
def test_the_kernels_compile_with_pipelined_loads_and_fit_in_shared_memory(capability, compile_for):
    compiled = compile_for(capability)
    for shape in (Shape(64, 32, 32), Shape(40, 7, 1)):
        launch(random_wiring(3, seed=0), 2, shape)
    assert sorted(kernel.name for kernel in compiled) == ["_chunk_gradient", "_layer", *["_weight_gradients"] * 2]
    for kernel in compiled:
        assert kernel.asm["cubin"]
        assert kernel.metadata.shared <= SHARED_MEMORY[capability]
        assert "cp.async.cg" in kernel.asm["ptx"], "Loads of 16 bytes need Triton to see that they are aligned."
        assert ("wgmma.mma_async" if capability == 90 else "mma.sync") in kernel.asm["ptx"]


@needs_triton
def test_no_wiring_or_batch_compiles_anything_that_the_check_has_not(compile_for):
    compiled = compile_for(90)
    with pytest.warns(UserWarning, match="differ"):  # As nothing ran.
        triton_blocks_work(CPU, torch.bfloat16, 3, 1)
    assert len(compiled) == 3
    for layers, batch, channels in ((1, 1, 1), (2, 16, 32), (8, 33, 70), (16, 2048, 512), (17, 5, 48)):
        launch(random_wiring(layers, seed=0), batch, Shape(channels, 3, 1))
    assert len(compiled) == 3


@pytest.mark.parametrize("space", SPACES)
def test_the_kernels_cover_every_block_of_the_connectivity_spaces(space):
    for architecture in (*map(resolve_architecture, load_space(space).pins), *drawn_architectures(space, 20)):
        assert all(map(has_links, plan_network(architecture, 10, Shape(1, 17, 45)).blocks))


@pytest.mark.parametrize(
    "change",
    [
        {"growth": 24},
        {"growth": (32, 64)},
        {"bottleneck": 1},
        {"stride": 2},
        {"join": "add"},
        {"join": "gate"},
        {"layer": "conv-bn-relu"},
        {"layer": "bn-relu-conv"},
        {"layer": "separable"},
    ],
    ids=str,
)
def test_other_blocks_run_plainly(change):
    blocks = (Block(sources=((0,), (0, 1), (1, 2)), **fields) for fields in ({}, change))
    plan = plan_network(TWO_BLOCKS.model_copy(update={"blocks": tuple(blocks)}))
    assert list(map(has_links, plan.blocks)) == [True, False]


@pytest.fixture
def trusted(monkeypatch):
    """A GPU with bfloat16 on which both paths pass their checks."""
    for name in ("has_native_bfloat16", "triton_blocks_work", "mean_pools_work"):
        monkeypatch.setattr(gpu, name, lambda *_: True)


@needs_triton
@pytest.mark.parametrize(
    ("growths", "name"), [((32, 32, 32, 8, 32), "triton blocks 1-3, 5"), ((8, 32), "triton block 2")]
)
def test_the_paths_taken_are_named(growths, name, trusted):
    blocks = tuple(Block(sources=((0,), (1,)), growth=growth) for growth in growths)
    plan = plan_network(TWO_BLOCKS.model_copy(update={"blocks": blocks, "head": "pool"}))
    assert speed_up_on_gpu(network := build_network(plan), plan, RECIPES["fast"], CUDA) == (name,)
    assert [isinstance(block, WiredBlock) for block in network[1:-1]] == [growth != 32 for growth in growths]


@pytest.mark.parametrize(
    ("change", "has_bfloat16"), [({"dropout": 0.1}, True), ({"stochastic_depth": 0.1}, True), ({}, False)], ids=str
)
def test_blocks_run_plainly_with_random_draws_or_in_float32(change, has_bfloat16, trusted, monkeypatch):
    monkeypatch.setattr(gpu, "has_native_bfloat16", lambda _: has_bfloat16)
    plan, recipe = plan_network(TWO_BLOCKS), RECIPES["fast"].model_copy(update=change)
    assert speed_up_on_gpu(network := build_network(plan, recipe.dropout), plan, recipe, CUDA) == ("mean pools",)
    assert isinstance(network.block1, WiredBlock)


def test_other_devices_and_models_from_outside_are_left_alone(trusted):
    network = build_network(plan := plan_network(TWO_BLOCKS))
    assert speed_up_on_gpu(network, plan, RECIPES["fast"], CPU) == ()
    assert speed_up_on_gpu(network, None, RECIPES["fast"], CUDA) == ()


@needs_triton
def test_in_float32_a_sped_up_network_is_the_plain_one(trusted):
    """Kernels cannot run here, so this also shows that none is launched."""
    plan = plan_network(TWO_BLOCKS)
    fast, plain, images = build_network(plan), build_network(plan), torch.randn(3, 3, 32, 32)
    assert speed_up_on_gpu(fast, plan, RECIPES["fast"], CUDA) == ("triton blocks 1-2", "mean pools")
    assert list(fast.state_dict()) == list(plain.state_dict())
    fast.load_state_dict(plain.state_dict())
    assert torch.equal(fast.eval()(images), plain.eval()(images))
    assert torch.equal(torch.export.export(fast, (images,)).module()(images), plain(images))
    torch.testing.assert_close(fast.train()(images), plain.train()(images))


@needs_triton
def test_blocks_run_plainly_where_a_kernel_cannot_launch():
    network = build_network(plan := plan_network(TWO_BLOCKS))
    with pytest.warns(UserWarning, match=r"Triton's kernels are not used.*Error: "):
        assert use_triton(network, plan, CPU, torch.bfloat16) == ()
    assert isinstance(network.block1, WiredBlock)


def test_triton_is_imported_only_for_use_and_may_be_missing():
    script = """
import sys, torch
from nas.training.backends.gpu import use_triton
assert "triton" not in sys.modules
sys.modules["triton"] = None
from nas.models.builder import build_network
from search_spaces.plan import plan_network
from search_spaces.presets import resolve_architecture
plan = plan_network(resolve_architecture("shortnet2-43"))
assert use_triton(build_network(plan), plan, torch.device("cpu"), torch.bfloat16) == ()
"""
    assert "ModuleNotFoundError" in python("-c", script).stderr


@pytest.mark.parametrize("size", [(2, 2), (8, 8), (3, 2), (7, 10), (5, 9)], ids=str)
@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format], ids=str)
def test_a_mean_pool_gives_the_plain_ones_outputs_and_gradients(size, layout):
    features = torch.randn(3, 6, *size).to(memory_format=layout)
    upstream = torch.randn_like(nn.AvgPool2d(2)(features))
    ours = results_of(MeanPool(), features, upstream)
    torch.testing.assert_close(ours, results_of(nn.AvgPool2d(2), features, upstream))
    if layout == torch.channels_last:
        output, gradient = ours
        assert output.is_contiguous(memory_format=layout)
        is_broadcast = size == (2, 2) and gradient.stride() == (6, 1, 0, 0)  # One window's, with PyTorch 2.16.
        assert gradient.is_contiguous(memory_format=layout) or is_broadcast


def test_mean_pools_are_used_only_if_they_pass_their_check(monkeypatch):
    network = build_network(plan_network(TWO_BLOCKS))
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="Mean pools are not used.*differ"):
        patch.setattr(MeanPool, "forward", lambda _, features: nn.functional.max_pool2d(features, 2))
        assert use_mean_pools(network, CPU, torch.float32) == ()
    assert not isinstance(network.block1.transition.pool, MeanPool)
    assert use_mean_pools(network, CPU, torch.bfloat16) == ("mean pools",)
    assert isinstance(network.block1.transition.pool, MeanPool)
