import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nas
from search_spaces.shapes import Shape
from tests.conftest import FIXTURES, TINY
from tests.image_sets import load, noise, save, write_folders

STRIPS = TINY | {"dataset": "d"}
RETRAIN = {"archs": [FIXTURES / "small.json"], "dataset": "d", "epochs": 0.1, "latency_batch": 1}


def write(sizes, channels=1):
    random = np.random.default_rng(0)
    images = [random.integers(256, size=(*size, channels), dtype=np.uint8).squeeze() for size in sizes]
    return write_folders(Path("d"), images, "ab" * (len(sizes) // 2))


@pytest.mark.parametrize(
    ("sizes", "channels", "shape"),
    [
        ([(20, 50)], 1, (1, 20, 50)),
        ([(160, 120)], 3, (3, 85, 64)),
        ([(4, 400)], 1, (1, 16, 512)),
        ([(20, 30), (20, 30), (30, 20)], 3, (3, 20, 20)),
    ],
)
def test_the_default_shape_follows_the_images(sizes, channels, shape):
    data = load(write(sizes * 10, channels))
    assert data.info.shape == shape
    assert data.train.pixels.shape[1:] == data.read_test().images.pixels.shape[1:] == (*shape[1:], shape[0])
    assert data.train.halved().pixels.shape[1:3] == data.info.shape.halved()[1:]


def test_grey_stored_as_rgb_has_one_channel_until_one_image_has_colour():
    write_folders(Path("d"), noise(20, 16)[..., :1].repeat(3, -1), "ab" * 10)
    assert load("d").info.channels == 1
    save("d/a/colour.png", noise(1, 16)[0])
    assert load("d").info.channels == 3


@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
def test_the_aspect_is_that_of_the_upright_image(ending):
    (exif := Image.Exif())[274] = 6
    for number, pixels in enumerate(noise(20, 40)[:, :20]):
        Path(f"d/{'ab'[number % 2]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"d/{'ab'[number % 2]}/{number}.{ending}", exif=exif)
    assert load("d").info.image_size == (40, 20)


def test_options_override_the_shape_but_not_the_splits():
    usual, square = load(write([(16, 40)] * 30)), load("d", image_size="24x24", channels=3)
    assert (square.info.shape, square.info.image_size) == (Shape.rgb(24), 24)
    assert np.array_equal(usual.search_splits().select.digests, square.search_splits().select.digests)
    assert load("digits").info.channels == 3
    assert load("digits", image_size="8x12", channels=1).train.pixels.shape[1:] == (8, 12, 1)
    with pytest.raises(nas.InputError, match="8 to 512 a side"):
        load("d", image_size="4x64")


def test_costs_training_and_checking_follow_the_shape(cli):
    write([(16, 40)] * 30)
    ((folder, result),) = nas.run_retrain(**RETRAIN).runs.items()
    shown = cli("show", RETRAIN["archs"][0], "--json", "--classes", 2, "--image-size", "16x40", "--channels", 1)[1]
    assert (result.macs, result.ptflops.params) == (json.loads(shown)["macs"], json.loads(shown)["params"])
    assert (nas.load(folder).image_size, nas.load(folder).channels) == ((16, 40), 1)
    assert "16×40 grey" in cli("check", "--dataset", "d")[1]


def test_a_study_and_a_run_keep_their_shape_when_the_default_is_another():
    write([(16, 40)] * 30)
    squares = {"image_size": 16, "channels": 3}
    begun = nas.run_search(**STRIPS, **squares, trials=1).study
    assert nas.run_search(**STRIPS, trials=2).study.settings.data == begun.settings.data
    (result,) = nas.run_retrain(trials=[0], epochs=0.1).runs.values()
    assert result.data == begun.settings.data
    assert nas.run_retrain(**RETRAIN, **squares).runs == nas.run_retrain(**RETRAIN).runs
    (other,) = nas.run_retrain(**RETRAIN, seed=1).runs.values()
    assert other.data.shape == (1, 16, 40)
