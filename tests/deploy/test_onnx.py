import re
import shutil
from pathlib import Path
from random import Random

import onnx
import pytest
import torch
from PIL import Image

import nas
from nas.deploy.onnx_export import to_onnx
from nas.deploy.onnx_graph import untrained_weights, write_graph
from nas.deploy.sessions import open_session
from nas.models.classifier import Classifier
from nas.models.model import PlannedModel
from search_spaces.shapes import Shape
from search_spaces.space import load_space
from tests.conftest import FIXTURES, ROOT
from tests.image_sets import noise, write_folders, write_pets

SMALL = FIXTURES / "small.json"


@pytest.mark.parametrize("seed", range(12))
def test_any_network_is_exported_with_pytorchs_logits_and_timed_as_that_graph(seed):
    space, shape = load_space(FIXTURES / "everything.toml"), Shape((1, 3)[seed % 2], 66, 83)
    model = PlannedModel(space.build(space.draw(Random(seed)), shape), shape, 3)
    torch.manual_seed(seed)
    classifier = Classifier(model.build(), "abc", shape).eval()
    for tensor in classifier.state_dict().values():
        if tensor.ndim in (1, 3):  # BatchNorm and the input's scaling would otherwise change nothing.
            tensor.uniform_(0.5, 1.5)
    content, images = to_onnx(classifier, model.plan), torch.rand(2, *shape)
    (logits,) = open_session(content).run(None, {"images": images.numpy()})
    assert logits == pytest.approx(classifier(images).detach().numpy(), rel=1e-3, abs=1e-4)
    onnx.checker.check_model(exported := onnx.load_from_string(content), full_check=True)
    assert exported.graph.node == write_graph(model.plan, untrained_weights()).graph.node


@pytest.mark.parametrize("channels", [1, 3])
def test_the_manuals_program_prepares_an_image_as_predict_does(channels, capsys):
    write_folders(Path("d"), noise(20, 24)[:, :16], "ab" * 10)
    nas.run_retrain(archs=[SMALL], dataset="d", channels=channels, epochs=1, latency_batch=1, out="best")
    nas.export_onnx("best", "best.onnx")
    photo = Image.fromarray(noise(1, 50)[0, :30])
    photo.putalpha(Image.fromarray(noise(1, 50, 1)[0, :30, :, 0]))
    (exif := Image.Exif())[274] = 6
    photo.save("photo.png", exif=exif)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.DOTALL)[1], names := {})
    (predicted,) = nas.classify("best", ["photo.png"])
    assert names["pixels"].shape == (channels, 16, 24)
    assert capsys.readouterr().out.strip() == predicted.label
    assert torch.from_numpy(names["logits"]).softmax(1).max().item() == pytest.approx(predicted.probability, abs=1e-5)


@pytest.mark.parametrize(("validate", "split"), [(True, "validation"), (False, "test")])
def test_int8_is_compared_on_the_images_that_the_run_was_scored_on(cli, validate, split):
    options = {"dataset": "digits", "epochs": 2, "latency_batch": 1, "validate": validate}
    (result,) = nas.run_retrain(archs=[SMALL], **options, out="run").runs.values()
    status, output = cli("export", "run", "--int8")
    found = re.search(rf"Error on {sum(result.score.counts)} {split} images: ([\d.]+)%, against ([\d.]+)%", output)
    assert (status, float(found[2])) == (0, pytest.approx(result.score.error, abs=0.01))
    assert float(found[1]) == pytest.approx(result.score.error, abs=4)
    assert [line.split()[0] for line in output.splitlines()] == ["Wrote", "Size:", "Error", "Latency"]
    quantised, plain = onnx.load("run/model-int8.onnx"), onnx.load(nas.export_onnx("run"))
    assert {each.data_type for each in quantised.graph.initializer if len(each.dims) == 4} == {onnx.TensorProto.INT8}
    assert quantised.metadata_props == plain.metadata_props


def test_int8_needs_the_runs_own_images(cli):
    files = write_pets("d/{name}/{n}.png")
    nas.run_retrain(archs=[SMALL], dataset="d", epochs=1, latency_batch=1, out="run")
    shutil.copytree("d", "moved")
    files[0][0].unlink()
    status, output = cli("export", "run", "--int8")
    assert (status, "not the images of the run" in output, list(Path("run").glob("*.onnx"))) == (2, True, [])
    assert "goes with --int8" in cli("export", "run", "--dataset", "moved")[1]
    assert nas.export_onnx("run", int8=True, dataset="moved") == Path("run/model-int8.onnx")


def test_a_run_of_format_1_finds_its_built_in_images():
    assert nas.export_onnx(FIXTURES / "format-1/run", "int8.onnx", int8=True).exists()
