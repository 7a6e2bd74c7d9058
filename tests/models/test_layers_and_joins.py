"""Every kind of layer with every join: counted, folded, exported and trained."""

import re
from itertools import product
from pathlib import Path
from typing import get_args

import pytest
import torch

import nas
from nas.deploy.onnx_export import to_onnx
from nas.models.classifier import Classifier
from nas.models.folding import fold_batch_norm
from nas.models.inspection import count_with_ptflops
from nas.models.model import PlannedModel
from search_spaces.architecture import Architecture, Block, Stem
from search_spaces.layers import Join, LayerKind
from search_spaces.plan import plan_network
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE, Shape
from search_spaces.space import load_space
from search_spaces.wiring import FAMILIES, family_of, wire
from tests.conftest import ROOT

KINDS = list(product(get_args(LayerKind), get_args(Join)))
RESIDUAL = wire(FAMILIES["densenet"], 2)


def network(layer, join):
    """With a pool alone, a stride, unequal widths and a sparse wiring."""
    blocks = (
        Block(sources=RESIDUAL, growth=16, join=join, pool=True),
        Block(sources=((0,), (0, 1), (2,), (0, 1, 3)), growth=(16, 24, 32), join=join, stride=2),
    )
    return Architecture(name="mine", layer=layer, stem=Stem(channels=16, kernel=3), blocks=blocks, head="pool")


@pytest.mark.parametrize(("layer", "join"), KINDS)
def test_it_agrees_with_ptflops_and_survives_folding_and_export(layer, join):
    model = PlannedModel(network(layer, join), shape := Shape(3, 14, 18), 7)
    module, biases = model.build(), []
    for part in module.modules():
        if isinstance(part, torch.nn.Conv2d | torch.nn.Linear) and part.bias is not None:
            part.register_forward_hook(lambda _, __, output: biases.append(output[0].numel()))
    module(images := torch.rand(4, *shape))  # Also moves BatchNorm's statistics off their start.
    assert count_with_ptflops(model) == (model.costs.macs + sum(biases), model.costs.params)
    torch.testing.assert_close(fold_batch_norm(module)(images), module.eval()(images), atol=1e-5, rtol=1e-4)
    assert to_onnx(Classifier(module, "abcdefg", shape).eval(), model.plan)  # It raises unless the logits agree.


@pytest.mark.parametrize(
    ("layer", "join"),
    [("separable", "add"), ("preact-basic", "gate"), ("preact-bottleneck", "concat"), ("conv-relu", "add")],
)
def test_it_learns_digits(layer, join):
    runs = nas.run_retrain(
        archs=[network(layer, join)], dataset="digits", epochs=10, validate=True, latency_batch=1
    ).runs
    assert [result.val_error < 6 for result in runs.values()] == [True]


def test_summed_densenet_wiring_is_a_resnet():
    block = Block(sources=wire(FAMILIES["densenet"], 5), growth=8, join="add")
    architecture = Architecture(layer="bn-relu-conv", stem=Stem(channels=8), blocks=(block,), head="pool")
    assert [step.kind for step in plan_network(architecture, 10, CIFAR_SHAPE).blocks[0].steps].count("add") == 5
    built = nas.build(architecture).eval().block1
    expected = features = torch.randn(2, 8, 6, 6)
    for layer in built.layers:
        expected = expected + layer(expected)
    torch.testing.assert_close(built(features), expected)


def test_gated_densenet_wiring_is_a_highway_network():
    block = Block(sources=RESIDUAL, growth=8, join="gate")
    built = nas.build(Architecture(layer="conv-bn-relu", stem=Stem(channels=8), blocks=(block,))).eval().block1
    expected = features = torch.randn(2, 8, 6, 6)
    for layer, gate in zip(built.layers, built.gates.values(), strict=True):
        expected = gate(expected) * layer(expected) + (1 - gate(expected)) * expected
    torch.testing.assert_close(built(features), expected)


@pytest.mark.parametrize(
    ("name", "params"), [("resnet-164", 1_703_258), ("wrn-16-8", 10_961_370), ("wrn-28-10", 36_479_194)]
)
def test_the_residual_presets_have_their_known_sizes(name, params):
    assert nas.describe(name)["params"] == params


def test_each_kind_has_a_key_of_its_own_and_keeps_it_in_a_file():
    networks = [network(*kind) for kind in KINDS]
    assert len({each.key for each in networks}) == len(KINDS)
    for each in networks:
        Path("mine.json").write_text(each.to_json())
        assert resolve_architecture("mine.json").key == each.key


def test_the_manuals_threshnet_is_dense_and_then_harmonic():
    Path("thresh.toml").write_text(
        re.findall(r"```toml\n(.*?)```", (ROOT / "docs/wiring.md").read_text(), re.DOTALL)[0]
    )
    architecture = load_space(Path("thresh.toml")).build({"growth": 16}, CIFAR_SHAPE)
    assert [family_of(block.sources) for block in architecture.blocks] == ["densenet"] * 2 + ["harmonic"] * 3
    assert nas.build(architecture)(torch.rand(2, 3, 32, 32)).shape == (2, 10)
