import re
from pathlib import Path

import pytest
import torch

import nas
from nas.models.model import PlannedModel
from nas.training.regularisers import set_stochastic_depth
from search_spaces.shapes import CIFAR_SHAPE
from tests.conftest import ROOT
from tests.models.test_layers_and_joins import network


def retrain(text, join="add", **options):
    Path("mine.toml").write_text(text)
    options = {"archs": [network("conv-bn-relu", join)], "epochs": 2} | options
    return next(iter(nas.run_retrain(recipe="mine.toml", dataset="digits", latency_batch=1, **options).runs.items()))


def test_the_manuals_file_changes_its_base():
    _, result = retrain(re.findall(r"```toml\n(.*?)```", (ROOT / "docs/retraining.md").read_text(), re.DOTALL)[0])
    assert (result.recipe.rate, result.recipe.stochastic_depth, result.recipe.cutout > 0) == (0.01, 0.2, True)


@pytest.mark.parametrize("join", ["concat", "add", "gate"])
def test_regularisers_change_the_training_and_leave_the_plain_network(join):
    runs = [retrain(text, join) for text in ("", "stochastic_depth = 0.3", "deep_supervision = 0.5")]
    assert len({result.curve for _, result in runs}) == len({folder for folder, _ in runs}) == 3
    assert all(result.test_error < 35 for _, result in runs)
    assert len({tuple(nas.load(folder).state_dict()) for folder, _ in runs}) == 1


def test_stochastic_depth_skips_for_single_images_and_only_in_training():
    model = PlannedModel(network("conv-bn-relu", "add"), CIFAR_SHAPE, 10)
    module, images = model.build(), torch.rand(1, 3, 32, 32).expand(32, -1, -1, -1)
    set_stochastic_depth(module, model.plan, 0.5)
    assert module.block1.drop_rates == pytest.approx({"layers.0": 0.1, "layers.1": 0.2})
    assert "layers.1" not in module.block2.drop_rates  # The only source of the layer after it.
    assert module(images).std(0).max() > 1e-3 > module.eval()(images).std(0).max()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('optimiser = "adam"\nrate = 0.001\nweight_decay = 0.1', "weight_decay would have no effect"),
        ('optimiser = "sgd"', "set rate too"),
        ("drops = [0.5]", "needs a drop_factor"),
        ('base = "densenet"\nwarmup = 0.1', "warmup would have no effect"),
        ("rat = 1", "Did you mean rate"),
        ("batch = 0", "batch"),
        ('base = "fsat"', "fast"),
        ("rate =", "malformed"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_is_written(text, cause):
    with pytest.raises(nas.InputError, match=cause):
        retrain(text)
    assert not Path("runs").exists()


def test_a_model_from_outside_has_no_depth_to_drop():
    with pytest.raises(nas.InputError, match="need a wiring"):
        retrain("stochastic_depth = 0.1", archs=["torchvision:squeezenet1_1"])
