"""Images inside parquet files and arrays."""

from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from search_spaces.errors import InputError
from tests.image_sets import PETS, encoded, load, noise, pet, pets, reading, write_parquet

NUMBERS = ("0", "1", "2")


def arrays(each):
    return np.stack([pet(name) for name in pets(each)]), np.arange(3 * each) % 3


def test_the_declared_column_is_the_label_and_classes_go_by_name():
    images, labels = arrays(10)
    write_parquet("d/train.PARQUET", images, labels, ("image", "animal"), PETS, label=["a", "b"] * 15)
    images, labels = arrays(4)
    write_parquet("d/validation.parquet", images, 2 - labels, ("image", "animal"), PETS[::-1], label=["a"] * 12)
    write_parquet("d/test.parquet", arrays(2)[0], [-1] * 6, ("image", "animal"), PETS)
    assert reading() == (30, 12, 6)
    assert load("d", labels="label").info.classes == ("a", "b")


@pytest.mark.parametrize(
    "labels",
    [[name.encode() for name in pets(10)], [[name] for name in pets(10)], pyarrow.array(pets(10)).dictionary_encode()],
    ids=["bytes", "lists of one", "dictionary"],
)
def test_parquet_labels_of_any_type_are_text(labels):
    table = pyarrow.table({"label": labels, "jpg": list(map(encoded, arrays(10)[0]))})
    pyarrow.parquet.write_table(table, "d.parquet")
    assert reading("d.parquet") == (24, 6, 0)


def test_a_parquet_file_with_columns_of_splits_and_masks():
    images, _ = arrays(10)
    masks = [encoded(image[..., 0] > 99) for image in images]
    write_parquet("d.parquet", images, pets(10), split=["train"] * 21 + ["test"] * 9, mask=masks)
    assert reading("d.parquet") == (21, 9, 30)


def test_doubtful_parquet_files_are_refused():
    images, labels = arrays(10)
    write_parquet("lists.parquet", images, [[0, 2]] * 30, names=PETS)
    write_parquet("two.parquet", images, labels, ("image", "shape"), colour=["red", "blue"] * 15)
    for path in ("versions/small/train", "versions/large/train", "loose/train", "loose/extra"):
        write_parquet(f"{path}.parquet", images, labels)
    for dataset, message in {
        "lists.parquet": "has several labels",
        "two.parquet": "colour, shape could be the label",
        "versions": "large/train.parquet and small/train.parquet may be versions",
        "loose": "extra.parquet names no split",
    }.items():
        with pytest.raises(InputError, match=message):
            load(dataset)
    assert reading("two.parquet", NUMBERS, labels="two.parquet:shape") == (24, 6, 0)


@pytest.mark.parametrize(
    "keys",
    [
        ("x_train", "y_train", "x_test", "y_test"),
        ("trainX", "trainY", "testX", "testY"),
        ("Xtrain", "Ytrain", "Xvalid", "Yvalid"),
        ("train_set_x", "train_set_y", "test_set_x", "test_set_y"),
        ("features", "answers", "val_features", "val_answers"),
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", ["one file", ".npy", ".npz"])
@pytest.mark.parametrize("one_hot", [False, True])
def test_arrays_by_any_name(keys, layout, one_hot):
    values = [np.eye(3)[each] if one_hot and each.ndim == 1 else each for each in (*arrays(10), *arrays(4))]
    Path("d").mkdir()
    if layout == "one file":
        np.savez("d/all.npz", **dict(zip(keys, values, strict=True)))
    for key, array in zip(keys, values, strict=True) if layout != "one file" else ():
        (np.save if layout == ".npy" else np.savez)(f"d/set-{key}{layout}", array)
    assert reading(classes=NUMBERS) == (30, 12, 0)


def test_arrays_without_names_in_a_file_for_each_split():
    Path("d").mkdir()
    np.savez("d/train.npz", *arrays(10))
    np.savez("d/val.npz", *arrays(4))
    np.savez("d/test.npz", arrays(2)[0])
    np.save("d/class_names.npy", np.array(PETS, "S"))
    assert reading() == (30, 12, 6)


def test_labels_and_groups_name_arrays():
    images, labels = arrays(10)
    np.savez("d.npz", images=images, kind=labels, patient=np.arange(30) // 6)
    with pytest.raises(InputError, match="--labels kind"):
        load("d.npz")
    assert reading("d.npz", NUMBERS, labels="kind") == (24, 6, 0)
    assert len(set(load("d.npz", groups="patient").read_test().images.groups)) == 1


def test_labels_of_minus_and_plus_one_are_two_classes():
    np.savez("d.npz", x=noise(20), y=[-1, 1] * 10)
    write_parquet("d.parquet", noise(20), [-1, 1] * 10)
    assert load("d.npz").info.classes == load("d.parquet").info.classes == ("-1", "1")


def test_the_column_that_an_error_advises_works_from_any_folder():
    write_parquet("far/two.parquet", *arrays(10), ("image", "shape"), colour=["red", "blue"] * 15)
    with pytest.raises(InputError, match=r"--labels two\.parquet:colour"):
        load("far/two.parquet")
    assert load("far/two.parquet", labels="two.parquet:colour").info.classes == ("blue", "red")


@pytest.mark.parametrize("labels", ["folders", "names", "other.csv", "other.csv:label"])
def test_labels_from_outside_the_file_are_refused_and_not_passed_over(labels):
    images, numbers = arrays(10)
    np.savez("d.npz", images=images, label=numbers)
    write_parquet("d.parquet", images, numbers)
    Path("other.csv").write_text("label\n" + "a\nb\n" * 15)
    for dataset in ("d.npz", "d.parquet"):
        with pytest.raises(InputError, match=f"--labels .*{labels} cannot be used"):
            load(dataset, labels=labels)


def test_the_numbers_of_unlabelled_test_images_are_not_their_labels():
    images, labels = arrays(10)
    np.savez("d.npz", x_train=images, y_train=labels, x_test=arrays(1)[0], test_ids=np.arange(3))
    assert reading("d.npz", NUMBERS) == (24, 6, 3)


def test_a_group_may_be_a_row_of_an_array():
    images, labels = arrays(10)
    np.savez("d.npz", images=images, labels=labels, source=np.column_stack([np.arange(30) // 6, np.ones(30)]))
    assert load("d.npz", groups="source").summary.groups.count == 5


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"a": noise(9)}, "Name them images and labels"),
        ({"x": noise(9), "y": np.arange(8)}, "one whole number or text for each image"),
        ({"x": noise(9), "y": np.arange(9) / 2}, "one whole number or text for each image"),
        ({"x": noise(9), "y": np.ones((9, 3))}, "has several labels"),
        ({"x": noise(9), "y": np.zeros(9)}, "at least 2 classes"),
        ({"x": noise(2), "y": np.arange(2)}, "too few distinct images"),
        ({"x_train": noise(9), "x_spare": noise(9), "y": np.arange(9)}, "x_train and d.npz/x_spare"),
        ({"x": np.array([{}]), "y": np.arange(1)}, "without objects"),
        ({"x": np.zeros((9, 8, 8, 8)), "y": np.arange(9)}, "must be numbers of shape"),
    ],
)
def test_a_bad_npz_is_refused_with_its_cause(stored, message):
    np.savez("d.npz", **stored)
    with pytest.raises(InputError, match=message):
        load("d.npz")
