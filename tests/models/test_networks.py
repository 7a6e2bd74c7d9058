import json
import re

import numpy as np
import pyarrow.parquet
import pytest
import torch
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import nas
from nas.data.decoding import Item, decode
from nas.models.classifier import Classifier, logits_of
from nas.models.folding import fold_batch_norm
from nas.models.inspection import count_with_ptflops
from search_spaces.architecture import Architecture
from search_spaces.costs import count_costs
from search_spaces.errors import InputError
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE, Shape
from search_spaces.space import BUILT_IN_SPACES, load_space
from tests.conftest import FIXTURES
from tests.training.test_training import model_of

SHORTNET_COUNTS = {
    "baseline-43": (2_167_786, 507_417_600),
    "shortnet1-43": (1_592_362, 372_569_088),
    "shortnet2-43": (974_090, 255_218_688),
    "baseline-53": (3_151_722, 780_801_024),
    "shortnet1-53": (2_156_138, 536_065_024),
    "shortnet2-53": (1_204_826, 333_444_096),
}
DENSENET_PARAMS = {
    "densenet-40-12": (10, 1_019_722),
    "densenet-100-12": (10, 6_979_642),
    "densenet-100-24": (10, 27_249_082),
    "densenet-bc-100-12": (10, 769_162),
    "densenet-bc-250-24": (10, 15_324_406),
    "densenet-bc-190-40": (10, 25_624_430),
    "densenet-121": (1000, 7_978_856),
    "densenet-169": (1000, 14_149_480),
    "densenet-201": (1000, 20_013_928),
    "densenet-264": (1000, 33_337_704),
}


def count_parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def scramble_norms(network):
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            for tensor in (module.weight, module.running_var):
                nn.init.uniform_(tensor, 0.7, 1.3)
            for tensor in (module.bias, module.running_mean):
                nn.init.normal_(tensor, std=0.2)
    return network.eval()


@pytest.mark.parametrize("name", SHORTNET_COUNTS)
def test_the_papers_networks_have_their_counts_and_ptflops_agrees(name):
    architecture = resolve_architecture(name)
    assert count_costs(architecture)[:2] == SHORTNET_COUNTS[name]

    network, biases = nas.build(name).eval(), []
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
            module.register_forward_hook(lambda _module, _input, output: biases.append(output.numel()))
    network(torch.zeros(1, 3, 32, 32))
    macs, params = count_with_ptflops(model_of(name))
    assert (params, macs - sum(biases)) == SHORTNET_COUNTS[name]


@pytest.mark.parametrize("name", DENSENET_PARAMS)
def test_densenets_have_their_counts(name):
    classes, params = DENSENET_PARAMS[name]
    with torch.device("meta"):
        assert count_parameters(nas.build(name, classes)) == nas.describe(name, classes)["params"] == params


@pytest.mark.parametrize("depth", [121, 169, 201])
@torch.no_grad()
def test_densenets_give_torchvisions_logits(depth):
    theirs = scramble_norms(getattr(torchvision.models, f"densenet{depth}")())
    ours = nas.build(f"densenet-{depth}", 1000, 70).eval()
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    images = torch.randn(2, 3, 70, 70)
    torch.testing.assert_close(ours(images), theirs(images))


def test_the_authors_weights_give_their_logits(real_data):
    def our_name(name):
        name = re.sub(r"layer(\d+)", lambda match: f"layers.{int(match[1]) - 1}.conv", name)
        name = re.sub(r"^(block\d)\.norm", r"\1.entry.norm", name)
        return re.sub(r"^transition(\d)", r"block\1.transition", name).replace("stem.", "stem.conv.")

    released = real_data / "shortnet2-43-released"
    network = nas.build("shortnet2-43")
    network.load_state_dict({our_name(k): torch.from_numpy(v) for k, v in np.load(released / "weights.npz").items()})
    table = pyarrow.parquet.read_table(next((real_data / "cifar10").glob("test*")))
    pixels = decode([Item("", image["bytes"]) for image in table["img"].to_pylist()], Shape.rgb(32)).pixels
    logits = logits_of(Classifier(network, "0123456789", CIFAR_SHAPE), pixels).numpy()
    np.testing.assert_allclose(logits, np.load(released / "test_logits.npy"), rtol=1e-3, atol=1e-3)
    assert abs((logits.argmax(1) != table["label"].to_numpy()).sum() - 1481) <= 2


@pytest.mark.parametrize("name", [*BUILT_IN_SPACES, "everything"])
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(random=st.randoms(use_true_random=True), size=st.sampled_from([32, 37, 64]))
def test_any_architecture_of_a_space_builds_matches_its_costs_folds_and_survives_json(name, random, size):
    space = load_space(name if name in BUILT_IN_SPACES else FIXTURES / "everything.toml")
    architecture = space.build(space.draw(random), Shape.rgb(size))
    assert Architecture.parse(json.loads(architecture.to_json()), "").key == architecture.key

    network, images = scramble_norms(nas.build(architecture, 7, size)), torch.randn(1, 3, size, size)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        logits = network(images)
    assert logits.shape == (1, 7)
    assert count_costs(architecture, 7, Shape.rgb(size))[:2] == (
        count_parameters(network),
        counter.get_total_flops() // 2,
    )
    torch.testing.assert_close(fold_batch_norm(network)(images), logits, rtol=1e-3, atol=1e-4)


def test_conv_bn_relu_loses_all_its_batch_norms():
    architecture = resolve_architecture(FIXTURES / "small.json").model_copy(update={"layer": "conv-bn-relu"})
    assert not any(isinstance(module, nn.BatchNorm2d) for module in fold_batch_norm(nas.build(architecture)).modules())


def test_identity_is_the_graph_and_its_sizes():
    fields = json.loads((FIXTURES / "small.json").read_text())
    key = Architecture.parse(fields, "").key
    fields["blocks"][0] |= {"growth": [16, 16, 16], "sources": [[0], [1], [2, 1], [3, 2, 1]]}
    assert Architecture.parse(fields | {"name": "other"}, "").key == key
    fields["blocks"][0]["sources"][3] = [2, 3]
    assert Architecture.parse(fields, "").key != key


def test_shortnet1_has_a_twin_on_the_path():
    twin, pin = list(load_space("connectivity").path())[3][0], resolve_architecture("shortnet1-43")
    assert count_costs(twin).params == 1_486_138
    assert twin.key != pin.key
    assert twin.twin_key == pin.twin_key


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"blocks": [{"sources": [[0], [2], [1, 2]]}]}, "reader 2 reads .2., but only nodes 0 to 1"),
        ({"blocks": [{"sources": [[0], [0], [2]]}]}, "no reader reads layer 1"),
        ({"blocks": [{"sources": [[0], []]}]}, "reader 2 has no sources"),
        ({"blocks": [{"sources": [[0], [1]], "groth": 4}]}, "blocks.0: unknown key 'groth'. Did you mean growth"),
        ({"blocks": [{"sources": [[0], [1]], "growth": [4, 4]}]}, "2 widths for 1 layers"),
        ({"blocks": [{"sources": [[0], [1]], "growth": 10**9}]}, "8192"),
        ({"blocks": [{"sources": [[n] for n in range(500)]}]}, "at most 129"),
        ({"blocks": [{"sources": [[0], [1], [2], [3]], "growth": 8192}]}, "the limits are"),
        ({"blocks": [{"sources": [[0], [1]], "transition": 4}] * 6}, "too small"),
        ({"format": 2, "novelty": 1}, "format 2.*Upgrade"),
    ],
)
def test_a_bad_architecture_is_refused_with_its_cause(tmp_path, change, message):
    (path := tmp_path / "a.json").write_text(json.dumps(json.loads((FIXTURES / "small.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        nas.build(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_on_windows_is_the_same_architecture(tmp_path, encoding):
    text = (FIXTURES / "small.json").read_text()
    (path := tmp_path / "é %41 {a}?.JSON").write_text(text, encoding=encoding, newline="\r\n")
    assert resolve_architecture(path).key == resolve_architecture(FIXTURES / "small.json").key


def test_an_edited_preset_loses_the_presets_name(tmp_path):
    fields = nas.describe("shortnet2-43")
    (path := tmp_path / "mine.json").write_text(json.dumps(fields))
    assert resolve_architecture(path).name == "shortnet2-43"
    fields["blocks"][0]["growth"] = 16
    path.write_text(json.dumps(fields))
    assert resolve_architecture(path).name.startswith("net-")
