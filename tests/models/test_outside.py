"""Models from torchvision, timm and the user's own code."""

import csv
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

import nas
from nas.models import sources
from tests.conftest import TINY, TINY_FLAGS, command
from tests.image_sets import noise

MOBILENET = "torchvision:mobilenet_v3_small"
OWN = """
from pathlib import Path
from torch import nn

Path("imported").touch()

def make(num_classes, channels):
    layers = nn.Conv2d(channels, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(3), nn.Flatten()
    return nn.Sequential(*layers, nn.Dropout(0.1), nn.Linear(72, num_classes))

def linear(num_classes):
    return nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, num_classes))

def flat(num_classes, channels, image_size):
    height, width = image_size
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * height * width, num_classes))

def too_few(num_classes):
    return linear(3)

def no_module(num_classes):
    return "text"
"""


@pytest.fixture(autouse=True)
def own(monkeypatch):
    Path("own.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sources, "_named_keys", {})
    yield
    sys.modules.pop("own", None)


def smallest_features(module, size):
    sizes = []
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.register_forward_hook(lambda _, __, output: sizes.append(output.shape[-1]))
    assert module.eval()(torch.rand(1, 3, size, size)).shape == (1, 10)
    return min(sizes)


@pytest.mark.parametrize(
    "arch", [MOBILENET, "torchvision:resnet18", "torchvision:shufflenet_v2_x0_5", "timm:mobilenetv2_050"]
)
def test_small_images_lose_the_first_strides(arch):
    assert [smallest_features(nas.build(arch, image_size=size), size) for size in (32, 64, 128)] == [4, 4, 4]
    assert "first strides" in nas.describe(arch)["remark"]
    assert "remark" not in nas.describe(arch, image_size=128)


def test_at_its_own_size_it_has_torchvisions_published_costs():
    described = nas.describe(MOBILENET, 1000, 224)
    assert (described["params"], round(described["macs"] / 1e9, 3)) == (2_542_856, 0.057)


def test_grey_images_get_one_input_channel():
    assert nas.build(MOBILENET, channels=1).eval()(torch.rand(1, 1, 32, 32)).shape == (1, 10)


def test_a_library_model_is_pinned_judged_retrained_and_exported():
    arch = "torchvision:squeezenet1_1"
    searched = nas.run_search(**TINY | {"confirm": 2}, trials=3, pins=[arch], no_pins=True, study="s")
    (verdict,) = csv.DictReader(Path("studies/s/verdicts.csv").read_text("utf-8-sig").splitlines())
    assert verdict["pin"] == arch and float(verdict["speed"]) > 1
    assert "first strides" in searched.report.read_text()
    (folder,) = nas.run_retrain(study="s", pins=True, epochs=0.1).runs
    assert nas.export_onnx(folder).stat().st_size > 2_000_000


def test_own_code_runs_only_where_it_is_named():
    assert (
        command(
            "search", *TINY_FLAGS, "--trials", 3, "--study", "s", "--no-pins", "--pin", "own:make", "--workers", 2
        ).returncode
        == 0
    )
    trained = nas.run_retrain(study="s", archs=["own:make"], epochs=3, validate=True, out="run")
    assert trained.runs[Path("run")].val_error < 30
    sources._named_keys.clear()
    del sys.modules["own"]
    Path("imported").unlink()
    Image.fromarray(noise(1)[0]).save("photo.png")

    assert "own:make" in nas.write_report("s").read_text()
    for call in (
        lambda: nas.run_search(study="s", trials=4),
        lambda: nas.run_retrain(study="s", pins=True),
        lambda: nas.load("run"),
        lambda: nas.export_onnx("run"),
        lambda: nas.classify("run", ["photo.png"]),
    ):
        with pytest.raises(nas.InputError, match="only if you name it"):
            call()
    study, setup = nas.time_study("s", runtime="torch")
    assert not Path("imported").exists() and len(study.latencies[setup]) == 2

    assert len(nas.classify("run", ["photo.png"], arch="own:make")) == 1
    assert nas.export_onnx("run", arch="own:make", int8=True).exists()
    study, setup = nas.time_study("s", runtime="torch", archs=["own:make"])
    assert len(study.latencies[setup]) == 3

    del sys.modules["own"]
    Path("own.py").write_text(OWN.replace("nn.ReLU()", "nn.Softplus()"))
    with pytest.raises(nas.InputError, match="has other layers"):
        nas.load("run", "own:make")


def test_a_changed_forward_pass_is_another_model_but_a_comment_is_not():
    def key(returned):
        sys.modules.pop("own", None)
        residual = f"class Net(nn.Linear):\n    def forward(self, x):\n        return {returned}\n"
        Path("own.py").write_text(f"{OWN}\n{residual}\ndef net(num_classes):\n    return Net(3, num_classes)")
        return sources.name_model("own:net").key

    assert key("x + self.weight") == key("(x+self.weight)  # Residual.") != key("self.weight")


def test_an_own_function_gets_the_shape():
    assert nas.describe("own:flat", 3, (20, 48), channels=1)["params"] == 3 * (20 * 48 + 1)


def test_a_space_file_cannot_name_code():
    Path("space.toml").write_text('pins = ["own:make"]\n[all_blocks]\nlayers = [1, 2]')
    with pytest.raises(nas.InputError, match="--pin own:make"):
        nas.run_search(**TINY | {"space": "space.toml"})
    assert not Path("imported").exists()


def test_a_model_without_convolutions_trains():
    (result,) = nas.run_retrain(archs=["own:linear"], dataset="digits", epochs=3, runtime="torch").runs.values()
    assert result.curve[-1] < result.curve[0]


@pytest.mark.parametrize(
    ("arch", "cause"),
    [
        ("torchvision:mobilenet_v3_smal", "Did you mean mobilenet_v3_small"),
        ("torchvision:fcn_resnet50", "has no classifier"),
        ("timm:resnet18.a1_in1k", "has no classifier"),
        ("absent:make", "No module named 'absent'"),
        ("own.py:make", "without .py: own:make"),
        ("own:absent", "has no attribute"),
        ("own:too_few", "must give 2×10 logits"),
        ("own:no_module", "returns str"),
    ],
)
def test_a_wrong_model_is_refused_with_the_cause(arch, cause):
    with pytest.raises(nas.InputError, match=cause):
        nas.describe(arch)
