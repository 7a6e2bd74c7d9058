import json
import shutil
import tracemalloc
import unicodedata
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import scipy.io

from nas.data.catalog import CATALOG
from nas.data.decoding import Item, decode
from nas.data.description import DataSource
from nas.data.loading import load_data
from search_spaces.errors import InputError
from search_spaces.shapes import Shape
from tests.image_sets import encoded, load, noise, write_folders, write_parquet


def test_real_cifar10_is_official_and_splits_evenly(real_data):
    data = load("cifar10", real_data / "cifar10")
    assert data.info.official
    assert data.info.flips
    assert [set(np.bincount(part.labels)) for part in data.search_splits()] == [{4000}, {500}, {500}]
    test, official, _ = data.read_test()
    assert (len(test), official) == (10_000, True)


def test_the_svhn_sample_has_its_zeros_and_is_labelled_unofficial(real_data):
    data = load("svhn", real_data / "svhn-sample")
    assert np.bincount(data.train.labels).tolist() == [318, 879, 609, 511, 469, 433, 333, 324, 332, 279]
    assert "not the official set" in data.info.label
    assert not data.info.flips


def test_digits_are_enlarged_and_never_flipped(digits):
    assert digits.train.pixels.shape[1:] == (16, 16, 3)
    assert not digits.info.flips
    with pytest.raises(InputError, match="never flipped"):
        load_data(DataSource(dataset="digits", flips=True))


def test_splits_are_the_same_for_any_file_format_and_order(tmp_path):
    pixels, labels = noise(100), np.arange(100) % 10
    (tmp_path / "mat").mkdir()
    scipy.io.savemat(
        tmp_path / "mat/train_32x32.mat",
        {"X": pixels.transpose(1, 2, 3, 0), "y": np.where(labels, labels, 10)[:, None]},
    )
    write_parquet(tmp_path / "hub/cropped_digits/train-0.parquet", pixels[::-1], labels[::-1], ("image", "label"))
    for ours, theirs in zip(*(load("svhn", tmp_path / name).search_splits() for name in ("mat", "hub")), strict=True):
        assert np.array_equal(ours.pixels, theirs.pixels)
        assert np.array_equal(ours.labels, theirs.labels)


def test_cifar100_has_the_official_class_names_though_its_mirror_misspells_one(tmp_path):
    names = ["cra" if name == "crab" else name for name in CATALOG["cifar100"].classes]
    write_parquet(tmp_path / "c/train.parquet", noise(100), range(100), ("img", "fine_label"), names)
    assert load("cifar100", tmp_path / "c").info.classes[26] == "crab"


def test_a_data_dir_with_other_or_broken_data_is_refused(tmp_path):
    write_parquet(path := tmp_path / "c/train-00000-of-00001.parquet", noise(20), np.arange(20) % 10)
    with pytest.raises(InputError, match="It holds cifar10"):
        load("svhn", path.parent)
    path = path.rename(path.with_name("train-00000-of-00002.parquet"))
    with pytest.raises(InputError, match="one of 2 shards"):
        load("cifar10", path.parent)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"00002\.parquet, which may be cut off"):
        load("cifar10", path.parent)
    write_parquet(tmp_path / "m/train.parquet", noise(20, 28), np.arange(20) % 10, ("image", "label"))
    with pytest.raises(InputError, match="28×28, not 32×32"):
        load("svhn", tmp_path / "m")
    scipy.io.savemat(mat := tmp_path / "m/train_32x32.mat", {"X": noise(9).transpose(1, 2, 3, 0), "y": np.ones(9)})
    mat.write_bytes(mat.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"\.mat, which may be cut off"):
        load("svhn", mat.parent)


def test_torchvision_pickles_that_fail_their_checksum_are_never_opened(tmp_path):
    (folder := tmp_path / "cifar-10-batches-py").mkdir()
    (folder / "data_batch_1").write_bytes(b"not the official pickle")
    with pytest.raises(InputError, match="missing, cut off or altered"):
        load("cifar10", folder)


def test_the_catalog_agrees_with_torchvision():
    from torchvision import datasets

    for name in ("cifar10", "cifar100"):
        theirs = getattr(datasets, name.upper())
        assert [(d.url, d.checksum) for d in CATALOG[name].originals] == [(theirs.url, f"md5:{theirs.tgz_md5}")]
    svhn = [datasets.SVHN.split_list[split] for split in ("train", "test")]
    assert [(d.url, d.checksum) for d in CATALOG["svhn"].originals] == [(url, f"md5:{md5}") for url, _, md5 in svhn]


def test_own_images_are_the_same_as_folders_parquet_or_npz(tmp_path):
    pixels, labels = noise(60, 20), ["cat", "dog", "train"] * 20
    write_folders(tmp_path / "folders", pixels, labels)
    write_parquet(tmp_path / "rows.parquet", pixels, labels, ("image", "label"))
    np.savez(tmp_path / "bytes.npz", images=pixels, labels=labels)
    np.savez(
        tmp_path / "floats.npz",
        x_train=pixels.transpose(0, 3, 1, 2) / 255,
        y_train=np.arange(60)[:, None] % 3,
        classes=labels[:3],
    )
    infos = [load(tmp_path / name).info for name in ("folders", "rows.parquet", "bytes.npz", "floats.npz")]
    assert {(i.fingerprint, i.classes, i.image_size, i.images, i.flips, i.balanced) for i in infos} == {
        (infos[0].fingerprint, ("cat", "dog", "train"), 20, 48, False, True)
    }


def test_folders_as_users_have_them(tmp_path):
    root, composed, decomposed = tmp_path / "my {data} 100%?", "café", unicodedata.normalize("NFD", "café")
    write_folders(root / "Train", noise(20), [decomposed, "tea"] * 10)
    write_folders(root / "valid", noise(8, seed=1), [composed, "tea"] * 4)
    write_folders(root / "test", noise(6, seed=2), [composed, "tea"] * 3)
    (root / "Train/tea/1.png").rename(root / "Train/tea/1.PNG")
    for stray in (".DS_Store", "Train/tea/._3.png", "Train/tea/Thumbs.db", "Train/.ipynb_checkpoints/0.png"):
        (root / stray).parent.mkdir(exist_ok=True)
        (root / stray).write_bytes(b"junk")
    data = load(root)
    assert data.info.classes == ("café", "tea")
    assert [len(part) for part in (*data.search_splits(), data.read_test().images)] == [20, 4, 4, 6]

    (root / "Train/tea/3.png").write_bytes(encoded(noise(1)[0])[:200])
    with pytest.raises(InputError, match=r"Cannot read the image .*tea/3\.png"):
        load(root)


def test_files_whose_split_is_unclear_are_refused_not_trained_on(tmp_path):
    write_folders(tmp_path / "vehicles", noise(30), ["car", "train/steam", "train/diesel"] * 10)
    with pytest.raises(InputError, match="images under car too"):
        load(tmp_path / "vehicles")


def test_odd_class_folders_and_a_stray_parquet_file(tmp_path):
    root = write_folders(tmp_path / "d", noise(30), ["caf\udce9", "test_tube/a", "tea"] * 10)
    pyarrow.parquet.write_table(pyarrow.table({"file": ["0.png"]}), root / "metadata.parquet")
    assert json.loads(load(root).info.model_dump_json())["classes"] == ["caf\\udce9", "tea", "test_tube"]


def test_training_images_are_left_out_of_a_users_test_set(tmp_path):
    pixels, labels = noise(30), np.arange(30) % 2
    np.savez("d.npz", x_train=pixels[:24], y_train=labels[:24], x_test=pixels[20:], y_test=labels[20:])
    assert len(load("d.npz").read_test().images) == 6


def test_equal_images_never_land_on_both_sides_at_any_size(tmp_path):
    pixels = noise(40)
    root = write_folders(tmp_path / "d", np.concatenate([pixels] * 3), ["a", "b"] * 40 + ["c"] * 40)
    held_out = []
    for size in (16, 32):
        data = load(root, image_size=size)
        parts = [
            {image.tobytes() for image in part.pixels} for part in (*data.search_splits(), data.read_test().images)
        ]
        assert sum(map(len, parts)) == len(set().union(*parts)) == 40
        held_out.append(data.read_test().images.digests.tolist())
    assert held_out[0] == held_out[1]


def test_the_cache_notices_a_changed_or_moved_file(tmp_path):
    root = write_folders(tmp_path / "d", noise(40), ["a", "b"] * 20)
    seen = {load(root).info.fingerprint, load(root).info.fingerprint}
    assert len(seen) == 1
    for index in range(0, 20, 2):
        shutil.move(root / f"a/{index}.png", root / f"b/{index}.png")
    assert load(root).info.fingerprint not in seen


def test_data_beyond_the_memory_limit_is_refused_before_it_is_decoded(tmp_path):
    np.savez(tmp_path / "d.npz", x=np.zeros((12_000, 2, 2), np.uint8), y=np.arange(12_000) % 2)
    with pytest.raises(InputError, match="limit is 8 GiB"):
        load(tmp_path / "d.npz", image_size=512)


@pytest.mark.parametrize("damage", [slice(0, 0), slice(0, 200), slice(60, 120), slice(2000, 2100), slice(-60, None)])
def test_a_damaged_cache_entry_is_made_again(tmp_path, damage):
    root = write_folders(tmp_path / "d", noise(40), ["a", "b"] * 20)
    whole = load(root).info
    for entry in (entries := list((tmp_path / ".cache/decoded").glob("*.npz"))):
        content = bytearray(entry.read_bytes())
        content[damage] = bytes(len(content[damage]))
        entry.write_bytes(content if damage.stop != 0 else b"")
    assert entries
    assert load(root).info == whole


@pytest.mark.parametrize("channels", [1, 3], ids=["grey", "colour"])
def test_loading_and_splitting_hold_one_copy_of_the_pixels(channels):
    write_folders(Path("photos"), noise(400, 16)[..., [0, channels // 2, channels - 1]], "ab" * 200)
    source = DataSource().changed("photos", image_size=256, groups="none")
    for _ in ("decoded", "from the cache"):
        tracemalloc.start()
        data = load_data(source)
        parts = [*data.search_splits(), data.all_training_images(), data.read_test().images]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert parts[0].store.shape == (400, 256, 256, channels)
        assert peak < 400 * 256 * 256 * channels + 2**26 * 0.7


def test_one_late_image_with_colour_keeps_the_grey_ones_before_it():
    pixels = noise(60, 16)
    pixels[:-1] = pixels[:-1, ..., :1]
    decoded = decode([Item("image", each) for each in pixels], Shape.rgb(16), grey_if_so=True)
    assert np.array_equal(decoded.pixels, pixels)
