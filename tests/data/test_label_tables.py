import json
from pathlib import Path

import pandas as pd
import pytest

from search_spaces.errors import InputError
from tests.image_sets import PETS, load, reading, write_pets


def write_table(path, files, header, row, encoding="utf-8", newline="\n"):
    lines = [
        row.format(
            file=file.name,
            stem=file.stem,
            path=file.as_posix().removeprefix("d/"),
            name=name,
            label=PETS.index(name),
            one_hot=",".join(str(int(name == each)) for each in PETS),
            n=n,
            half=n % 2,
            fifth=n // 6,
        )
        for n, (file, name) in enumerate(files)
    ]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("\n".join([*filter(None, [header]), *lines, ""]), encoding, newline=newline)


@pytest.mark.parametrize(
    ("file", "header", "row"),
    [
        ("train.csv", "image_id,label", "{file},{name}"),
        ("labels.CSV", "id,breed", "{stem},{name}"),
        ("labels.csv", "id,breed", "{n},{name}"),
        ("labels.csv", "id,breed", "{n}.0,{name}"),
        ("labels.csv", None, "{file},{name}"),
        ("labels.csv", "Tier;Datei", "{name};{path}"),
        ("labels.csv", "sep=;\nfile;class", "{file};{name}"),
        ("labels.csv", "Pets of 2024,\n,\nfile,class", "{file},{name}\n,"),
        ("labels.csv", '"","file","class"', '"{n}","{file}","{name}"'),
        ("labels.csv", "file, class ", " {file} , {name} "),
        ("labels.tsv", "path\twidth\tkind", "C:\\Users\\me\\images\\{file}\t{half}\t{name}"),
        ("labels.csv", "x1,label,path", "{n},{name},{path}"),
        ("labels.csv", "file,label,mass\n,,kg", "{file},{name},{n}.5"),
        ("labels.txt", None, "{path} {name}"),
        ("boxes.txt", None, "{file}\t{name}\t{half}\t{fifth}"),
        ("labels.csv", "image,cat,dog,fox", "{stem},{one_hot}"),
        ("labels.csv", "image,label_cat,label_dog,label_fox,weather", "{stem},{one_hot},w{fifth}"),
        ("labels.csv", "file,class_id,class_name,photographer", "{file},{label},{name},p{half}"),
        ("export.csv", "annotator,choice,id,image", "{half},{name},{n},/data/upload/1/0a1b2c3d-{file}"),
        ("labels.csv", "file,label", "{file},\"['{name}']\""),
        ("images/metadata.jsonl", None, '{{"file_name": "{file}", "label": "{name}"}}'),
        ("labels.jsonl", None, '{{"image": "https://host/{file}?v=2", "label": ["{name}"], "meta": {{"a": 1}}}}'),
    ],
    ids=str,
)
def test_tables_as_tools_write_them(file, header, row):
    write_table(f"d/{file}", write_pets("d/images/{n:04}.png"), header, row)
    assert reading() == (24, 6, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_tables_as_windows_saves_them(encoding, separator):
    files = write_pets("d/é{n}.png")
    write_table("d/labels.csv", files, f"fichier{separator}espèce", f"{{file}}{separator}{{name}}é", encoding, "\r\n")
    assert reading(classes=("caté", "dogé", "foxé")) == (24, 6, 0)


def test_numbers_are_classes_in_their_order_and_minus_one_is_none():
    files = write_pets("d/{n}.png", 11)
    rows = [{"id": int(file.stem), "label": (2, 10, 33)[PETS.index(name)]} for file, name in files[:30]]
    rows += [{"id": 30, "label": -1}, {"id": 31, "label": None}, {"id": 99, "label": 2}]
    Path("d/labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("d/classes.csv").write_text("id,name\n2,cat\n10,dog\n3,fox\n")
    assert reading(classes=("2", "10", "33")) == (24, 6, 3)
    assert load("d").info.classes == ("2", "10", "33")
    assert "labels.jsonl has 1 row that fit no single image." in load("d").summary.notes


def test_a_competitions_test_images_get_no_label_from_its_other_files():
    write_table("d/train.csv", write_pets("d/train_images/{n}.png"), "id,label", "{file},{name}")
    test = write_pets("d/test_images/{n}.png", 4)
    write_table("d/sample_submission.csv", test, "id,label", "{file},cat")
    write_table("d/test.csv", test, "id", "{file}")
    assert reading() == (24, 6, 12)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,implant", "{file},{half}"),
        ("id,sex", "{file},s{half}"),
        ("id,predicted", "{file},{label}"),
        ("id,target", "{file},0"),
    ],
)
def test_a_test_table_without_the_labels_gives_none(header, row):
    write_table("d/train.csv", write_pets("d/train/{n}.png"), "id,implant,target", "{file},{half},{label}")
    write_table("d/test.csv", write_pets("d/test/{n}.png", 4), header, row)
    assert reading(classes="012") == reading(classes="012", labels="target") == (24, 6, 12)


def test_a_label_after_a_space_may_have_spaces():
    write_table("d/variants.txt", write_pets("d/{n}.png"), None, "{stem} Cessna {label}00")
    assert reading(classes=("Cessna 000", "Cessna 100", "Cessna 200")) == (24, 6, 0)


def test_lists_of_several_partitions_are_refused():
    files = write_pets("d/images/{name}/{n}.png")
    for name, listed in {"train1": files[:18], "test1": files[18:], "train2": files[9:27], "test2": files[:9]}.items():
        write_table(f"d/{name}.txt", listed, None, "{path}")
    with pytest.raises(InputError, match="different partitions"):
        load("d")


def test_a_column_of_another_name_does_not_beat_classes_in_the_names():
    write_table("d/credits.csv", write_pets("d/{name}_{n}.png"), "file,licence", "{file},CC{half}")
    with pytest.raises(InputError, match=r"--labels names, or --labels credits\.csv:licence"):
        load("d")


def test_labels_means_the_datas_own_table_before_one_in_the_working_directory():
    write_table("d/labels.csv", files := write_pets("d/{n}.png"), "file,label", "{file},{name}")
    write_table("labels.csv", files, "file,label", "{file},w{half}")
    assert reading(labels="labels.csv:label") == (24, 6, 0)


@pytest.mark.parametrize("way", ["two tables", "column", "flag", "lists", "in each folder", "namesakes", "parquet"])
def test_tables_give_splits(way):
    pattern = "d/{split}/{{n}}.png" if way in ("in each folder", "namesakes") else "d/images/{split[1]}{{n}}.png"
    train, test = write_pets(pattern.format(split="train")), write_pets(pattern.format(split="test"), 4)
    frame = pd.DataFrame([(f.name, name, "test" if (f, name) in test else "train") for f, name in train + test])
    frame.columns = ["file", "label", "subset"]
    if way in ("column", "namesakes"):
        frame.to_csv("d/all.csv")
    elif way == "parquet":
        frame.to_parquet("d/metadata.parquet")
    elif way == "flag":
        frame.assign(is_valid=frame.pop("subset") == "test").drop(columns="subset", errors="ignore").to_csv("d/all.csv")
    for split, files in {"train": train, "test": test}.items():
        if way == "lists":
            write_table(f"d/meta/{split}.txt", files, None, "{stem}")
            write_table("d/labels.csv", train + test, "file,label", "{file},{name}")
        elif way in ("two tables", "in each folder"):
            path = f"d/{split}.csv" if way == "two tables" else f"d/{split}/_classes.csv"
            write_table(path, files, "file,label", "{file},{name}")
    assert reading() == (30, 12, 0)


def test_a_table_for_one_split_beside_class_folders():
    train = write_pets("d/train/{name}/images/{name}_{n}.png")
    write_table("d/train/cat/cat_boxes.txt", train[::3], None, "{file}\t{half}\t{fifth}\t9\t9")
    write_table("d/val/val_annotations.txt", write_pets("d/val/images/v{n}.png", 4), None, "{file}\t{name}\t{half}\t9")
    assert reading() == reading(labels="val/val_annotations.txt") == (30, 12, 0)


def test_a_tables_numbers_take_the_names_of_the_folders_that_they_agree_with():
    header, row = "Width;ClassId;Path", "{half};{label};{path}"
    write_table("d/Train.csv", write_pets("d/Train/{name}/{n}.png"), header, row)
    write_table("d/Test.csv", write_pets("d/Test/{n}.png", 4), header, row)
    write_table("d/Meta.csv", write_pets("d/Meta/{n}.png", 1), "Path,ClassId,Shape", "{path},{label},{half}")
    assert reading() == (30, 12, 3)


def test_labels_settles_a_doubt_between_columns():
    files = write_pets("d/images_part_1/a{n}.png", 5) + write_pets("d/images_part_2/b{n}.png", 5)
    write_table("d/info.csv", files, "image,animal,weather", "{stem},{name},w{half}")
    with pytest.raises(InputError, match=r"animal, weather could be the label.*--labels info\.csv:animal"):
        load("d")
    for labels in ("info.csv:animal", "d/info.csv:Animal", "animal"):
        assert reading(labels=labels) == (24, 6, 0)
    with pytest.raises(InputError, match="Did you mean animal"):
        load("d", labels="info.csv:animl")
    with pytest.raises(InputError, match="no such file"):
        load("d", labels="other.csv")


def test_labels_settles_a_doubt_between_folders_and_a_table():
    files = write_pets("d/monday/a{n}.png", 5) + write_pets("d/tuesday/b{n}.png", 5)
    write_table("d/info.csv", files, "image,label", "{stem},{name}")
    with pytest.raises(InputError, match=r"monday, tuesday.*--labels folders, or --labels info\.csv:label"):
        load("d")
    assert reading(labels="info.csv") == (24, 6, 0)
    assert load("d", labels="folders").info.classes == ("monday", "tuesday")


def test_a_table_of_other_facts_leaves_the_folders_their_classes():
    write_table("d/info.csv", write_pets("d/{name}/{n}.png"), "file,camera,weather", "{path},c{half},w{fifth}")
    assert reading() == (24, 6, 0)


@pytest.mark.parametrize(
    ("header", "row", "last"),
    [
        ("file,label", "{file},{name}", "0.png,dog"),
        ("file,label", "{file},{name}", "30.png,cat dog"),
        ("file,label", "{file},{name}", "30.png,cat;wolf"),
        ("file,label", "{file},{name}", "30.png,owl|wolf"),
        ("file,label", "{file},{name}", "30.png,\"['cat', 'dog']\""),
        ("file,cat,dog,fox", "{file},{one_hot}", "30.png,1,1,0"),
        (None, '{{"file": "{file}", "label": ["{name}"]}}', '{"file": "30.png", "label": ["cat", "dog"]}'),
    ],
    ids=str,
)
def test_several_labels_to_an_image_are_refused(header, row, last):
    path = Path("d/labels.csv" if header else "d/labels.jsonl")
    write_table(path, write_pets("d/{n}.png", 11)[:30], header, row)
    path.write_text(path.read_text() + last)
    with pytest.raises(InputError, match=r"0\.png has several labels: (cat|owl), (dog|wolf)"):
        load("d")


def test_a_class_of_several_words_is_one_label():
    write_table("d/labels.csv", write_pets("d/{n}.png"), "file,label", '{file},"{name}, house {name}"')
    assert reading(classes=[f"{name}, house {name}" for name in PETS]) == (24, 6, 0)


def test_a_changed_table_is_read_again():
    files = write_pets("d/{n}.png")
    write_table("d/labels.csv", files, "file,label", "{file},w{half}")
    assert load("d").info.classes == ("w0", "w1")
    write_table("d/labels.csv", files, "file,label", "{file},{name}")
    assert reading() == (24, 6, 0)
