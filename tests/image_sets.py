"""Small sets of images for tests to lay out."""

import io
import json
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

from nas.data.description import DataSource
from nas.data.loading import load_data

PETS = ("cat", "dog", "fox")
_seeds = count(1000)


def load(dataset, data_dir=None, image_size=None, **options):
    return load_data(DataSource().changed(dataset, data_dir, image_size, **options))


def noise(count, size=32, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, size, size, 3), dtype=np.uint8)


def pet(name):
    """A new image whose brightest channel tells its class, so that a test can see whether it kept its label."""
    pixels = noise(1, 16, next(_seeds))[0] // 2
    pixels[..., PETS.index(name)] += 100
    return pixels


def pets(each):
    return list(PETS) * each


def encoded(pixels, file_format="png"):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), file_format)
    return buffer.getvalue()


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(path)


def write_pets(pattern, each=10):
    """`pattern` has {name}, {label} and {n}. Gives each file's path and class."""
    written = []
    for n, name in enumerate(pets(each)):
        save(path := Path(pattern.format(name=name, label=PETS.index(name), n=n)), pet(name))
        written.append((path, name))
    return written


def write_folders(root, pixels, labels):
    for index, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        save(root / str(label) / f"{index}.png", image)
    return root


def write_parquet(path, pixels, labels, columns=("img", "label"), names=None, **more):
    images = [{"bytes": encoded(each), "path": ""} for each in pixels]
    table = pyarrow.table({columns[0]: images, columns[1]: list(labels), **more})
    features = {"info": {"features": {columns[1]: {"names": names, "_type": "ClassLabel"}}}}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(table.replace_schema_metadata(names and {"huggingface": json.dumps(features)}), path)


def reading(dataset="d", classes=PETS, **options):
    """The numbers of images to retrain on, to test on and left out, once every one is seen to have its own class."""
    data = load(dataset, **options)
    assert sorted(data.info.classes) == sorted(classes)
    training, test = data.all_training_images(), data.read_test().images
    for images in (training, test):
        shown = images.pixels.mean((1, 2)).argmax(1)
        assert [data.info.classes[label] for label in images.labels] == [classes[each] for each in shown]
    return len(training), len(test), sum(each.count for each in data.summary.left_out)
