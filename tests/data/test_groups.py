"""Images of one source stay on one side, and distinct ones stay apart."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from nas.stats.comparison import mean_error
from nas.stats.scores import Score
from search_spaces.errors import InputError
from tests.image_sets import PETS, load, save, write_folders


def scene(random, height=28, width=28):
    blots = random.integers(256, size=(height // 4, width // 4, 3), dtype=np.uint8)
    return Image.fromarray(blots).resize((width, height), Image.Resampling.BICUBIC)


def relit(view, random):
    return (np.asarray(view) * random.uniform(0.7, 1.1) + random.normal(0, 5, (24, 24, 3))).clip(0, 255).astype("u1")


def burst(random):
    whole = np.asarray(scene(random))
    return [relit(whole[y : y + 24, x : x + 24], random) for y, x in random.integers(5, size=(5, 2))]


def turned(random):
    return [np.rot90(view[:, :: (-1) ** n], n) for n, view in enumerate(burst(random))]


def tilted(random):
    whole = scene(random, 40, 40)
    return [relit(whole.rotate(random.uniform(-20, 20), 2).crop((8, 8, 32, 32)), random) for _ in range(5)]


def greyed(random):
    view = burst(random)[0]
    return [view, np.asarray(Image.fromarray(view).convert("L").convert("RGB"))]


def clip(random):
    whole = np.asarray(scene(random, 24, 64))
    return [relit(whole[:, x : x + 24], random) for x in range(0, 40, 2)]


def write_sources(pattern, views, sources=15):
    """Gives the source of each image, by its bytes."""
    random, source_of = np.random.default_rng(0), {}
    for name, source in product(PETS, range(sources)):
        for frame, pixels in enumerate(views(random)):
            fields = {"source": source, "frame": frame, "n": len(source_of), "mark": random.bytes(6).hex()}
            save(f"d/{pattern.format(name=name, **fields)}.png", pixels)
            source_of[pixels.tobytes()] = name, source
    return source_of


def sources_by_split(data, source_of):
    parts = (*data.search_splits(), data.read_test().images)
    return [{source_of[image.tobytes()] for image in part.pixels} for part in parts]


@pytest.mark.parametrize(
    ("pattern", "views"),
    [
        ("{name}/{source:05}_{frame:05}", burst),
        ("{name}/{mark}", burst),
        ("{name}/IMG_{n}", burst),
        ("{name}/{mark}", turned),
        ("{name}/photo{source}_jpg.rf.{mark}", turned),
        ("{name}/aug_{frame}_photo{source}", tilted),
        ("{name}/patient{source}/{mark}", tilted),
        ("{name}/{mark}", tilted),
        ("{name}/{mark}", greyed),
        ("{name}/frame{n}", clip),
        ("{name}/{mark}", clip),
        ("{name}_{source}_{frame}", burst),
    ],
)
def test_no_source_is_on_two_sides(pattern, views):
    source_of = write_sources(pattern, views)
    data = load("d")
    assert [len(part) for part in sources_by_split(data, source_of)] == [30, 3, 3, 9]
    assert data.summary.groups.count == 45


def test_groups_are_the_same_at_any_image_size_and_in_arrays():
    pixels = np.stack([view for n in range(40) for view in burst(np.random.default_rng(n))])
    np.savez("d.npz", x=pixels, y=np.arange(200) // 100)
    small, large = (load("d.npz", image_size=size) for size in (8, 48))
    assert small.summary.groups.count == 40
    assert np.array_equal(small.read_test().images.digests, large.read_test().images.digests)


def test_names_alone_are_no_evidence():
    write_sources("{name}/patient{source}/{source}_{frame}", lambda random: [burst(random)[0] for _ in range(5)])
    assert load("d").summary.groups.count == 0


def test_handwritten_digits_are_alike_but_no_copies():
    digits = load_digits()
    write_folders(Path("d"), (digits.images * 15).astype(np.uint8), digits.target)
    assert load("d").summary.groups.images < 20


def test_cifar10_as_a_users_set_keeps_its_sizes(real_data):
    train = load("cifar10", real_data / "cifar10").train
    np.savez("d.npz", x=train.pixels, y=train.labels)
    data = load("d.npz")
    parts = (*data.search_splits(), data.read_test().images)
    assert [set(np.bincount(part.labels)) for part in parts] == [{3200}, {400}, {400}, {1000}]
    assert data.summary.groups.largest < 20
    assert sum(len(set(part.groups)) for part in parts) == len({group for part in parts for group in part.groups})


def test_groups_overrides_the_evidence():
    source_of = write_sources("{name}/p{source}_{frame}", lambda random: [burst(random)[0] for _ in range(5)], 10)
    rows = [f"{name}/p{n}_{frame}.png,{name}{n}\n" for name, n, frame in product(PETS, range(10), range(5))]
    Path("d/info.csv").write_text("file,patient\n" + "".join(rows))
    for groups, count in (("patient", 30), (r"^(p\d+)_", 10), (r"\w+/p\d+", 30)):
        data = load("d", groups=groups)
        assert [len(part) for part in sources_by_split(data, source_of)] == [18, 3, 3, 6]
        assert data.summary.groups.count == count
    for groups in ("patinet", "("):
        with pytest.raises(InputError, match="column"):
            load("d", groups=groups)


def test_too_few_sources_are_refused_unless_groups_says_none():
    write_sources("{name}/frame{n}", clip, sources=1)
    with pytest.raises(InputError, match=r"from only 3 sources.*--groups none"):
        load("d")
    assert len(load("d", groups="none").train) == 48


def test_a_class_that_is_one_picture_is_a_source_if_its_names_say_so_and_is_remarked_on_if_not():
    def still(random):
        picture = scene(random, 24, 24)
        return [relit(picture, random) for _ in range(20)]

    write_sources("{name}/part{n}", still, sources=1)
    assert "The images of cat, dog, fox are all nearly one picture" in load("d").summary.notes[0]
    for path in list(Path("d").rglob("*.png")):
        path.rename(path.with_name(path.name.replace("part", "frame")))
    with pytest.raises(InputError, match="from only 3 sources"):
        load("d")


def test_a_users_splits_stay_and_the_sources_that_they_share_are_counted():
    write_sources("train/{name}/{source}_{frame}", burst)
    for split, moved in (("test", ("0_*", "1_0", "2_[01]")), ("val", ("3_*", "4_*", "5_0"))):
        for path in [path for pattern in moved for path in Path("d/train").glob(f"*/{pattern}.png")]:
            (folder := Path("d", split, path.parent.name)).mkdir(parents=True, exist_ok=True)
            path.rename(folder / path.name)
    data = load("d")
    assert "3 of the 33 validation images share a source" in data.summary.notes[0]
    assert "9 of the 24 test images share a source" in data.read_test().notes[0]
    _, select, confirm = data.search_splits()
    assert not set(select.groups) & set(confirm.groups)


def test_an_interval_counts_groups_and_not_their_images():
    wrong = np.arange(40) % 4 == 0

    def margin(copies, groups):
        score = Score.of(wrong.repeat(copies), np.zeros(40 * copies), (40 * copies,), False, groups)
        return mean_error([score, score])[1]

    assert margin(10, np.arange(40).repeat(10)) == pytest.approx(margin(1, None))
    assert margin(10, None) < margin(1, None) / 3
