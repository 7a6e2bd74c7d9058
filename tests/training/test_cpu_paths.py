from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.optim.swa_utils import update_bn

from nas.models.builder import build_network
from nas.models.classifier import move_to
from nas.training.backends.cpu import speed_up_on_cpu
from nas.training.backends.separable import FusedSeparable
from nas.training.backends.winograd import WinogradBlock
from nas.training.recipes import MAX_BATCH, RECIPES
from nas.training.regularisers import set_stochastic_depth
from search_spaces.architecture import Architecture
from search_spaces.plan import plan_network
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE, Shape

needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch was built without oneDNN")


def recipe_with(**changes):
    return RECIPES["fast"].model_copy(update=changes)


def separable_plan(*blocks, shape=CIFAR_SHAPE, stem=8):
    usual = {"sources": [[0], [0, 1], [0, 1, 2]], "growth": 12, "join": "add"}
    architecture = Architecture.model_validate(
        {"layer": "separable", "head": "pool", "stem": {"channels": stem, "kernel": 3}}
        | {"blocks": [usual | block for block in blocks]}
    )
    return plan_network(architecture, 10, shape)


def exact_and_fused(plan, dropout=0, stochastic_depth=0):
    """One network twice: plain in float64, and with every separable layer fused."""
    torch.manual_seed(0)
    fused = build_network(plan, dropout)
    move_to(fused, torch.device("cpu"))
    set_stochastic_depth(fused, plan, stochastic_depth)
    for norm in (module for module in fused.modules() if isinstance(module, nn.BatchNorm2d)):
        nn.init.uniform_(norm.weight, 0.7, 1.4).data[::3].neg_()
        nn.init.uniform_(norm.bias, -0.3, 0.6)
    exact = deepcopy(fused).double()
    speed_up_on_cpu(fused, plan, recipe_with(batch=MAX_BATCH, stochastic_depth=stochastic_depth))
    for block in list(fused)[1:-1]:
        for index, layer in enumerate(block.layers):  # The rule leaves the tiniest layers out even at that batch.
            block.layers[index] = layer if isinstance(layer, FusedSeparable) else FusedSeparable(layer)
    return exact, fused


def results_of_a_step(network, images):
    torch.manual_seed(1)
    images = images.to(network.head.output.weight.dtype, copy=True).requires_grad_()
    logits = network(images)
    names, weights = zip(*network.named_parameters(), strict=True)
    gradients = torch.autograd.grad(logits.sin().sum(), [images, *weights])
    return {"logits": logits} | dict(zip(("images", *names), gradients, strict=True)) | dict(network.named_buffers())


def images_for(network, shape):
    """Rounding can tip a ReLU, which changes a gradient by far more. These keep every ReLU's input off zero."""
    probe, nearest, random = deepcopy(network), [], torch.Generator().manual_seed(2)
    for relu in (module for module in probe.modules() if isinstance(module, nn.ReLU)):
        relu.register_forward_pre_hook(lambda _, inputs: nearest.append(inputs[0].abs().min().item()))
    while min(nearest, default=0) < 1e-5:
        nearest.clear()
        images = torch.randn(shape, generator=random)
        results_of_a_step(probe, images)
    return images


def assert_alike(ours, expected, share=2e-4):
    assert list(ours) == list(expected)
    for name, value in expected.items():
        tolerance = share * max(1, value.abs().max().item())
        torch.testing.assert_close(
            ours[name], value, rtol=0, atol=tolerance, check_dtype=False, msg=f"{name}: {{}}".format
        )


def assert_same_step(exact, fused, shape, **tolerance):
    images = images_for(exact, shape)
    assert_alike(results_of_a_step(fused, images), results_of_a_step(exact, images), **tolerance)


@needs_onednn
@pytest.mark.parametrize("shape", [Shape(3, 8, 8), Shape(1, 7, 5), Shape(3, 1, 9), Shape(1, 1, 1)], ids=str)
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("join", ["concat", "add", "gate"])
def test_fused_separable_layers_give_the_plain_outputs_gradients_and_statistics(join, stride, shape):
    plan = separable_plan({"join": join, "stride": stride}, {"join": join, "growth": (5, 16)}, shape=shape)
    exact, fused = exact_and_fused(plan)
    for batch in (16, 13):
        assert_same_step(exact, fused, (batch, *shape))


@needs_onednn
@pytest.mark.parametrize(
    ("block", "stem", "options"),
    [
        ({"bottleneck": 2}, 8, {}),
        ({"transition": 6}, 8, {}),
        ({"pool": True}, 8, {}),
        ({"growth": 1}, 1, {}),
        ({"growth": (72, 520)}, 80, {}),
        ({}, 8, {"dropout": 0.3}),
        ({}, 8, {"stochastic_depth": 0.5}),
        ({"join": "gate"}, 8, {"stochastic_depth": 0.5}),
    ],
    ids=str,
)
def test_fused_separable_layers_work_with_all_that_surrounds_them(block, stem, options):
    exact, fused = exact_and_fused(separable_plan(block, shape=Shape(3, 4, 6), stem=stem), **options)
    assert_same_step(exact, fused, (6, 3, 4, 6))


@needs_onednn
@pytest.mark.parametrize("stride", [1, 2])
def test_fused_separable_layers_take_the_other_layout_too(stride):
    networks = exact_and_fused(separable_plan({"stride": stride}, shape=Shape(3, 4, 6)))
    assert_same_step(*(network.to(memory_format=torch.contiguous_format) for network in networks), (6, 3, 4, 6))


@needs_onednn
@pytest.mark.parametrize("zeroed", ["depthwise_conv", "depthwise_norm", "conv", "norm"])
@pytest.mark.parametrize("channels", [slice(2), slice(None)], ids=["some", "all"])
def test_a_fused_layer_copes_with_weights_of_zero(zeroed, channels):
    exact, fused = exact_and_fused(separable_plan({}, shape=Shape(3, 6, 6)))
    for network in (exact, fused):
        network.block1.layers[0].get_submodule(zeroed).weight.data[channels] = 0
    # BatchNorm multiplies a constant channel's rounding errors by 316, in the plain layer too.
    assert_same_step(exact, fused, (8, 3, 6, 6), share=5e-3)


@needs_onednn
def test_a_fused_network_takes_fresh_statistics_and_scores_as_the_plain_one():
    exact, fused = exact_and_fused(separable_plan({}, shape=Shape(3, 6, 6)))
    batches = torch.randn(3, 8, 3, 6, 6)
    assert_same_step(exact, fused, batches.shape[1:])
    update_bn(batches.double(), exact), update_bn(batches, fused)
    assert_alike(fused.state_dict(), exact.state_dict())
    assert_same_step(exact.eval(), fused.eval(), batches.shape[1:])


@needs_onednn
def test_a_second_backward_pass_fails_since_the_first_overwrote_what_it_needs():
    _, fused = exact_and_fused(separable_plan({}, shape=Shape(3, 6, 6)))
    loss = fused(torch.randn(4, 3, 6, 6)).sin().sum()
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@needs_onednn
@pytest.mark.parametrize(
    ("batch", "numbers", "names"),
    [
        (2, [], ()),
        (8, [1], ("fused separable block 1",)),
        (32, [1, 3, 4], ("fused separable blocks 1, 3-4",)),
        (1024, [1, 2, 3, 4], ("fused separable blocks 1-4",)),
    ],
)
def test_only_layers_that_are_large_enough_are_fused(batch, numbers, names):
    chain = {"sources": [[0], [1]]}
    blocks = [{"growth": 48}, {"growth": 8, "stride": 2}, {"growth": 128}, {"growth": 32}]
    plan = separable_plan(*(chain | block for block in blocks), stem=48)
    network = build_network(plan)
    assert speed_up_on_cpu(network, plan, recipe_with(batch=batch)) == names
    assert [n for n in range(1, 5) if isinstance(network[n].layers[0], FusedSeparable)] == numbers


@pytest.mark.parametrize(("stochastic_depth", "names"), [(0, ("winograd blocks 1-3",)), (0.2, ())])
def test_winograd_is_left_out_under_stochastic_depth(stochastic_depth, names):
    plan = plan_network(resolve_architecture("shortnet2-43"))
    network = build_network(plan)
    assert speed_up_on_cpu(network, plan, recipe_with(stochastic_depth=stochastic_depth)) == names
    assert any(isinstance(block, WinogradBlock) for block in network) == bool(names)
