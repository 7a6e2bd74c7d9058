"""What the commands say of the data, and what a study does when its data changes."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nas
from tests.conftest import FIXTURES, TINY
from tests.data.test_groups import burst, write_sources
from tests.image_sets import load, write_pets

OWN = TINY | {"dataset": "d", "study": "s"}


def retrained(**options):
    (result,) = nas.run_retrain(study="s", trials=[0], epochs=0.1, **options).runs.values()
    return result


def forget_splits():
    """As a study of format 1 is."""
    with closing(sqlite3.connect("studies/s/study.db")) as database, database:
        assert database.execute("DELETE FROM study_user_attributes WHERE key = 'splits'").rowcount == 1


def test_check_says_what_was_found(cli):
    write_sources("train/{name}/{source}_{frame}", burst, 10)
    write_pets("d/val/{name}/{n}.png", 2)
    write_pets("d/test/{n}.png", 1)
    Path("d/train/cat/scan.dcm").touch()
    status, output = cli("check", "--dataset", "d")
    assert status == 0
    assert ["dog", "50", "2"] in [line.split() for line in output.splitlines()]
    for line in (
        "Test: 6 images from val, the only held-out split.",
        "A search trains on 120, selects on 15 and confirms on 15.",
        "150 images are in 30 groups of up to 5",
        "Left out (no label): 3 images, such as test/0.png, test/1.png, test/2.png.",
        "Not read: 1 .dcm file.",
    ):
        assert line in output
    found = json.loads(cli("check", "--dataset", "d", "--json", "--image-size", 8)[1])
    assert (found["data"]["classes"], found["splits"]["train"]["counts"]) == (["cat", "dog", "fox"], [50] * 3)
    first_cell = np.asarray(Image.open(found["contact_sheet"]))[22:86:8, 8:72:8]
    assert np.array_equal(first_cell, load("d", image_size=8).train.pixels[0])


def test_search_and_retrain_begin_with_the_classes_and_splits(cli):
    write_pets("d/train/{name}/{n}.png")
    write_pets("d/val/{name}/{n}.png", 2)
    small = ("--dataset", "d", "--epochs", 0.1, "--latency-batch", 1)
    for command in (
        ("search", "--space", TINY["space"], "--trials", 1),
        ("retrain", "--arch", FIXTURES / "small.json"),
    ):
        assert cli(*command, *small)[1].splitlines()[:3] == [
            "Classes and their training images, labelled by the folders: cat (10), dog (10), fox (10).",
            "Train: 30 images from train.",
            "Test: 6 images from val, the only held-out split.",
        ]


@pytest.mark.parametrize("format_1", [False, True])
def test_an_image_moved_from_val_to_train_ends_a_study_but_not_its_use(format_1):
    for split in ("train", "val", "test"):
        write_pets(f"d/{split}/{{name}}/{split}{{n}}.png")
    nas.run_search(**OWN, trials=1)
    if format_1:
        forget_splits()
    for name in ("val0.png", "val3.png"):
        Path("d/val/cat", name).rename(Path("d/train/cat", name))
    with pytest.raises(nas.InputError, match=r"cannot be extended.*to select on: 15 in the study, 14 now"):
        nas.run_search(study="s", trials=2)
    assert nas.write_report("s").exists()
    assert retrained().split == "test"


@pytest.mark.parametrize("format_1", [False, True])
def test_an_error_on_images_that_a_study_selected_on_is_a_validation_error(format_1):
    for split in ("train", "val", "test"):
        write_pets(f"d/{split}/{{name}}/{{n}}.png")
    nas.run_search(**OWN, trials=1)
    if format_1:
        forget_splits()
    Path("d/test").rename("elsewhere")  # Now val is the test set, as it is for all who have only train and val.
    result = retrained()
    assert (result.split, result.test_error, result.val_error) == ("validation", None, result.score.error)
    with pytest.raises(nas.InputError, match="cannot be extended"):
        nas.run_search(study="s", trials=2)


def test_a_study_whose_splits_parted_sources_goes_on_only_as_it_began():
    write_sources("train/{name}/{source}_{frame}", burst, 10)
    write_pets("d/test/{name}/{n}.png")
    nas.run_search(**OWN, trials=1, groups="none")
    forget_splits()
    with pytest.raises(nas.InputError, match=r"cannot be extended.*--groups none"):
        nas.run_search(study="s", trials=2, groups=r"\d+_")
    assert len(nas.run_search(study="s", trials=2).study.trials) == 2


def test_unchanged_data_goes_on_from_anywhere_and_keeps_its_test_error():
    files = write_pets("d/{n}.png", 12)
    Path("list.csv").write_text("file,a,b\n" + "".join(f"{f.name},{name},{f.stem[-1]}\n" for f, name in files))
    nas.run_search(**OWN, trials=1, labels="list.csv:a")
    forget_splits()
    assert retrained(image_size=8, out="small").split == "test"
    study = nas.run_search(study="s", trials=2).study
    assert (len(study.trials), study.settings.source.labels) == (2, f"{Path.cwd()}/list.csv:a")
    assert retrained().split == "test"
