"""Image files in folders: what is a split, what is a class, and what is neither."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from nas.system.files import cache_dir
from search_spaces.errors import InputError
from tests.image_sets import PETS, load, noise, pet, reading, save, write_pets


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "val"),
        ("TrainingSet", "TestSet"),
        ("training_data", "Validation Data"),
        ("trainset", "testset"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("pets/Final_Training/Images", "pets/Final_Test/Images"),
        ("train2017", "val2017"),
        ("Training/train", "holdout"),
        ("1_TRAIN", "2_TEST"),
    ],
)
def test_the_one_held_out_split_is_the_test_set(train, test):
    write_pets(f"d/{train}/{{name}}/{{n}}.png")
    write_pets(f"d/{test}/{{name}}/{{n}}.png", 4)
    assert reading() == (30, 12, 0)


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["{name}/train/{n}", "{name}/test/{n}"], (30, 30, 0)),
        (["{name}/{n}", "test/{name}/{n}"], (30, 30, 0)),
        (["training/{name}/{n}", "validation/{name}/{n}", "evaluation/{name}/{n}"], (60, 30, 0)),
        (["wrapper/images/{name}/images/{n}"], (24, 6, 0)),
        (["{name}/{n}", "test/{n}"], (24, 6, 30)),
        (["{name}/{n}", "unlabeled/{n}"], (24, 6, 30)),
        (["{name}/{n}", "no_label/{n}"], (24, 6, 30)),
        (["{name}/{n}", "{n}"], (24, 6, 30)),
        (["train/{name}/{n}", "test/unknown/{n}"], (24, 6, 30)),
        (["train/{name}/{n}", "test/{name}/{n}", "single/{n}"], (30, 30, 30)),
        (["train/{name}/{n}", "val/{name}/{n}", "test/test/{n}"], (30, 30, 30)),
        (["{name}/original/{n}", "{name}/augmented/{n}"], (48, 12, 0)),
        (["{name}/session1/{n}", "{name}/session2/{n}"], (48, 12, 0)),
        (["{name}.{n}"], (24, 6, 0)),
        (["images/{name}_{n}"], (24, 6, 0)),
        (["{name} ({n})"], (24, 6, 0)),
        (["{n}-{name}"], (24, 6, 0)),
        (["train/{name}{n}", "test/{name}{n}"], (30, 30, 0)),
        (["train/{name}.{n}", "test1/{n}"], (24, 6, 30)),
        (["train/{name}/{n}", "test/{name}_{n}"], (30, 30, 0)),
        (["train_{name}_{n}", "test_{name}_{n}"], (30, 30, 0)),
        (["part_1/{name}_{n}", "part_2/{name}_1{n}"], (48, 12, 0)),
    ],
    ids=str,
)
def test_folders_and_names(patterns, expected):
    for pattern in patterns:
        write_pets(f"d/{pattern}.png")
    assert reading() == expected


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["color/{name}/{n}", "segmented/{name}/{n}"], "color, segmented may be versions.*--labels folders"),
        (["a/train/{name}/{n}", "b/train/{name}/{n}", "a/test/{name}/{n}"], "a, b may be versions"),
        (["v1/{label}/{n}", "v2/{label}/{n}"], "v1, v2 may be versions"),
        (["{name}/{n}", "pets/{name}/{n}"], "pets holds cat, dog, fox"),
        (["train/{name}/{n}", "train_old/{name}/{n}", "test/{name}/{n}"], "train and train_old"),
        (["train/{name}/{n}", "Training/{name}/{n}"], "two folders for train"),
        (["train/{name}/{n}", "test/{name}/{n}", "set/train/{name}/{n}"], "two folders for train"),
        (["train/{name}/{n}", "test/{name}/{n}", "extra/{name}/{n}"], "images under extra/cat"),
        (["images/{name}/{n}", "figures/{n}"], "folders in images: cat, dog, fox"),
        (["c/cat/{n}", "c/cow/{n}", "d/dog/{n}"], "c, d may be an index.*--labels subfolders"),
        (["train_images/{n}", "test_images/{n}"], "no labels"),
        (["IMG_{n}", "DSC_{n}"], "no labels"),
        (["{label}_{n}"], "--labels names"),
        (["val/{name}/{n}", "test/{name}/{n}"], "none for train"),
        (["train/{name}/{n}", "test/{name}s/{n}"], "'cats', which no training image has. Did you mean cat"),
    ],
    ids=str,
)
def test_a_doubtful_layout_is_refused(patterns, message):
    for pattern in patterns:
        write_pets(f"d/{pattern}.png")
    with pytest.raises(InputError, match=message):
        load("d")


def test_labels_settles_what_folders_and_names_mean():
    for light in ("indoors", "outdoors"):
        write_pets(f"d/{{name}}/{light}/{{n}}.png")
    assert reading(labels="folders") == (48, 12, 0)
    write_pets("numbered/{label}_{n}.png")
    assert reading("numbered", ("0", "1", "2"), labels="names") == (24, 6, 0)
    for patient in ("p1", "p2"):
        write_pets(f"patients/{patient}/{{name}}/images/{{n}}.png")
    assert reading("patients", labels="subfolders") == (48, 12, 0)
    for n, (name, folder) in enumerate(list(zip(PETS, ("valid", "invalid", "test"), strict=True)) * 10):
        save(f"forms/{folder}/{n}.png", pet(name))
    assert reading("forms", ("valid", "invalid", "test"), labels="folders") == (24, 6, 0)


def test_a_zip_with_backslashes_reads_as_one_with_slashes():
    with zipfile.ZipFile("d.zip", "w") as zipped:
        for path, _ in write_pets("d/{name}/{n}.png"):
            zipped.writestr(path.as_posix().replace("/", "\\"), path.read_bytes())
    assert reading("d.zip") == (24, 6, 0)


def test_classes_that_sound_like_splits_or_masks_stay_classes():
    for classes in (("car", "train", "bus"), ("test_tube", "freight_train", "mask"), ("with_mask", "masks", "none")):
        for name, folder in zip(PETS, classes, strict=True):
            for n in range(10):
                save(f"{classes[0]}/{folder}/{folder}_{n}.png", pet(name))
        assert reading(classes[0], classes) == (24, 6, 0)


def test_a_class_is_one_in_any_spelling_and_its_absence_is_told():
    write_pets("d/train/{name}/{n}.png")
    for n in range(3):
        save(f"d/test/CAT/{n}.png", pet("cat"))
        save(f"d/test/Dog/{n}.png", pet("dog"))
    assert reading() == (30, 6, 0)
    assert "The test split has no image of fox." in load("d").summary.brief()


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("{name}/images/{n}.png", "{name}/masks/{n}.png"),
        ("images/{name}/{n}.png", "GroundTruth/{name}/{n}.png"),
        ("{name}/scan ({n}).png", "{name}/scan ({n})_mask.png"),
        ("{name}/IMD{n}.png", "{name}/IMD{n}_lesion.png"),
        ("{name}/{n}.png", "lesions/{n}.png"),
        ("{name}/{n}.jpg", "{name}/{n}.png"),
        ("images/{name}_{n}.png", "annotations/trimaps/{name}_{n}.png"),
        ("train/{name}/{n}.png", "train_masks/{name}/{n}.jpg"),
    ],
)
def test_masks_are_left_out(photo, mask):
    for n, (_, name) in enumerate(write_pets(f"d/{photo}")):
        save(f"d/{mask.format(name=name, n=n)}", (np.arange(16)[:, None] * np.arange(16) > 3 * n) * np.uint8(255))
    assert reading() == (24, 6, 30)
    assert load("d").summary.left_out[0].reason == "masks"


def test_a_link_to_a_folder_above_is_not_followed():
    write_pets("d/{name}/{n}.png")
    Path("d/cat/all").symlink_to("..")
    assert reading() == (24, 6, 0)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar", "zstdtar"])
def test_an_archive_reads_as_its_folder(kind):
    write_pets("d/train/{name}/{n}.png")
    write_pets("d/test/{name}/{n}.png", 4)
    archive = shutil.make_archive("pets", kind, ".", "d")
    assert load(archive).info == load("d").info.model_copy(update={"name": "pets"})
    write_pets("d/test/{name}/more{n}.png", 1)
    assert reading(shutil.make_archive("pets", kind, ".", "d")) == (30, 15, 0)
    assert len(list(cache_dir().glob("unpacked/*/*"))) == 1


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar", "zstdtar"])
@pytest.mark.parametrize("is_cut_off", [True, False])
def test_a_damaged_archive_is_refused(kind, is_cut_off):
    Path("d").mkdir()
    for number in range(30):  # Enough for several compressed blocks.
        Path(f"d/{number}.png").write_text(str(np.random.default_rng(number).random(3000).tolist()))
    stored = (archive := Path(shutil.make_archive("pets", kind, "d"))).read_bytes()
    middle = len(stored) // 2
    archive.write_bytes(stored[:middle] + (b"" if is_cut_off else b"\xff" * (len(stored) - middle - 99) + stored[-99:]))
    with pytest.raises(InputError, match="Cannot unpack"):
        load(archive)


def test_a_tar_that_is_cut_off_between_two_files_is_refused():
    write_pets("d/{name}/{n}.png")
    with tarfile.open(archive := Path(shutil.make_archive("pets", "tar", "d"))) as tarred:
        last = tarred.getmembers()[-1].offset
    archive.write_bytes(archive.read_bytes()[:last])
    with pytest.raises(InputError, match="cut off"):
        load(archive)


def test_archives_in_an_archive_go_with_the_table_beside_them():
    files = write_pets("loose/train/{n}.png")
    write_pets("loose/test/{n}.png", 2)
    for split in ("train", "test"):
        shutil.make_archive(f"d/{split}", "zip", "loose", split)
    Path("d/labels.csv").write_text("id,label\n" + "".join(f"{path.stem},{name}\n" for path, name in files))
    assert reading() == reading(shutil.make_archive("all", "zip", "d")) == (24, 6, 6)


@pytest.mark.parametrize("name", ["../outside.png", "a/../../outside.png", "{cwd}/outside.png", "..\\outside.png"])
def test_an_archive_never_writes_outside_its_folder(name, tmp_path):
    save("x.png", noise(1)[0])
    name = name.format(cwd=tmp_path)
    with zipfile.ZipFile("a.zip", "w") as zipped, tarfile.open("a.tar", "w") as tarred:
        zipped.writestr(zipfile.ZipInfo(name), b"")
        tarred.addfile(tarfile.TarInfo(name))
    for archive in ("a.zip", "a.tar"):
        with pytest.raises(InputError, match="outside its folder"):
            load(archive)
    assert not list(tmp_path.rglob("*outside.png"))


def test_a_link_out_of_an_archive_is_refused(tmp_path):
    link = tarfile.TarInfo("out")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open("a.tar", "w") as tarred:
        tarred.addfile(link)
        tarred.addfile(tarfile.TarInfo("out/outside.png"))
    with pytest.raises(InputError, match="Cannot unpack"):
        load("a.tar")
    assert not (tmp_path / "outside.png").exists()


def test_an_archive_past_the_limit_is_refused_from_its_headers():
    member = tarfile.TarInfo("huge.png")
    member.size = 9 * 2**30
    Path("a.tar").write_bytes(member.tobuf())
    with zipfile.ZipFile("a.zip", "w") as zipped:
        zipped.writestr("huge.png", b"")
        zipped.infolist()[0].file_size = member.size
    for archive in ("a.tar", "a.zip"):
        with pytest.raises(InputError, match="limit of 8 GiB"):
            load(archive)
    assert not list(cache_dir().rglob("huge.png"))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_that_is_cut_off_is_named(kind):
    write_pets("d/{name}/{n}.png")
    archive = Path(shutil.make_archive("pets", kind, "d"))
    archive.write_bytes(archive.read_bytes()[:9000])
    with pytest.raises(InputError, match=f"Cannot unpack .*{archive.name}"):
        load(archive)


def test_cifars_binary_version_as_a_path_and_as_a_data_dir():
    (folder := Path("cifar-10-batches-bin")).mkdir()
    for file, count in (("data_batch_1", 12), ("data_batch_2", 18), ("test_batch", 9)):
        records = [bytes([n % 3]) + np.kron(pet(PETS[n % 3]).T, np.ones((2, 2), "u1")).tobytes() for n in range(count)]
        (folder / f"{file}.bin").write_bytes(b"".join(records))
    (folder / "batches.meta.txt").write_text("cat\ndog\nfox\n\n")
    archive = shutil.make_archive("downloads/cifar-10-binary", "gztar", ".", folder)
    assert reading(archive) == (30, 9, 0)
    for data_dir in (archive, "downloads", folder):
        assert load("cifar10", data_dir).info.fingerprint == load(archive).info.fingerprint
