"""A user's own images: from their listing to splits that no source crosses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from nas.data.assignment import assign
from nas.data.cache import Arrays, cached, stamps
from nas.data.decoding import Decoded, check_fits, decode, default_size, in_channels
from nas.data.description import DataInfo, DataSource, PixelScale
from nas.data.grouping.sources import group_images, grouping_notes, summarise_groups
from nas.data.images import Images, Indices
from nas.data.listing import Listing, Row
from nas.data.readers.formats import list_images
from nas.data.splits import TEST_SHARE, Data, TestSet, require_classes
from nas.data.summary import EXAMPLES, DataSummary, LeftOut, SplitSummary
from nas.system.progress import Progress
from nas.system.wording import counted, valid_text
from search_spaces.errors import InputError
from search_spaces.shapes import Shape


def load_own(source: DataSource, progress: Progress) -> Data:
    listing = list_images(Path(source.dataset), source.labels, source.groups)
    classes, splits, origins = assign(listing)
    shape = Shape.of(source.image_size or default_size([row.item for row in splits["train"]]))
    check_fits(sum(map(len, splits.values())), shape)
    numbers = {name: number for number, name in enumerate(classes)}

    def labels_of(rows: Sequence[Row]) -> Indices:
        return np.array([numbers[str(row.label)] for row in rows], np.int64)

    rows, entry = splits["train"] + splits.get("val", []), f"{source.dataset} training"
    decoded, labels = _decode(rows, listing, entry, shape, "fit", progress), labels_of(rows)
    channels = source.channels or decoded.pixels.shape[-1]
    digests, thumbnails, scale = decoded.digests, decoded.thumbnails, decoded.scale
    groups = group_images(rows, labels, digests, thumbnails, source.groups, f"{entry} groups")
    listing.notes += grouping_notes(rows, labels, digests, thumbnails, groups, source.groups, classes)
    images = Images.of(in_channels(decoded.pixels, channels), labels, digests, groups)

    is_train = np.arange(len(rows)) < len(splits["train"])
    is_test = images.held_back(TEST_SHARE) if "test" not in splits else np.zeros(len(rows), bool)
    is_repeated = ~is_train & np.isin(digests, digests[is_train])
    listing.leave_out("in both train and val", (rows[row].path for row in np.flatnonzero(is_repeated)))
    if touched := int((~is_train & ~is_repeated & np.isin(groups, groups[is_train])).sum()):
        listing.notes.append(_shared_sources(touched, len(splits["val"]), "validation"))
    order = images.canonical_order()
    train, validation, held_out = (
        images[order[chosen[order]]] for chosen in (is_train & ~is_test, ~is_train & ~is_repeated, is_test)
    )
    if "test" not in splits:
        require_classes(source.name, images, train, held_out)
    known = Images.join([train, validation]) if len(validation) else train

    def read_test() -> TestSet:
        if "test" not in splits:
            return TestSet(held_out)
        own, own_entry = splits["test"], f"{source.dataset} test"
        test = _decode(own, listing, own_entry, shape, scale, progress)
        joint = group_images(
            rows + own,
            np.concatenate([labels, labels_of(own)]),
            np.concatenate([digests, test.digests]),
            np.concatenate([thumbnails, test.thumbnails]),
            source.groups,
            f"{own_entry} groups",
        )
        is_new = ~np.isin(test.digests, digests)
        if not is_new.any():
            raise InputError(f"Every test image of {source.name} is a training image too. Remove or replace them.")
        notes = []
        if repeated := int((~is_new).sum()):
            notes.append(f"Left out (training images too): {repeated:,} of {len(own):,} test images.")
        if touched := int((is_new & np.isin(joint[len(rows) :], joint[: len(rows)])).sum()):
            notes.append(_shared_sources(touched, int(is_new.sum()), "test"))
        whole = Images.of(in_channels(test.pixels, channels), labels_of(own), test.digests, joint[len(rows) :])
        return TestSet(Images.join([whole[is_new]]), notes=tuple(notes))

    info = DataInfo(
        name=valid_text(source.name),
        classes=classes,
        image_size=shape.image_size,
        channels=channels,
        images=len(known),
        fingerprint=known.fingerprint(),
        flips=bool(source.flips),
        balanced=True,
        scale=scale,
    )
    counts = {"train": (origins["train"], train.labels)}
    if len(validation):
        counts["validation"] = origins["val"], validation.labels
    if "test" in splits:
        counts["test"] = origins["test"], labels_of(splits["test"])
    else:
        counts["test"] = f"{origins['train']}: a fifth of each class, held out", held_out.labels
    summary = DataSummary(
        data=info,
        labels=valid_text(" and ".join(listing.label_origins)),
        splits={
            name: SplitSummary(origin=valid_text(origin), counts=np.bincount(own, minlength=len(classes)).tolist())
            for name, (origin, own) in counts.items()
        },
        groups=summarise_groups(rows, groups, source.groups),
        left_out=tuple(
            LeftOut(reason=reason, count=len(paths), examples=tuple(map(valid_text, paths[:EXAMPLES])))
            for reason, paths in listing.left_out.items()
        ),
        notes=tuple(map(valid_text, listing.notes)),
    )
    has_own_test = "test" in splits and splits["test"][0].split == "test"
    return Data(summary, train, validation or None, read_test, has_own_test)


def _decode(
    rows: Sequence[Row],
    listing: Listing,
    entry: str,
    shape: Shape,
    scale: PixelScale | Literal["fit"] | None,
    progress: Progress,
) -> Decoded:
    items = [row.item for row in rows]

    def as_arrays() -> Arrays:
        decoded = decode(items, shape, progress, scale=scale, thumbnails=True, grey_if_so=True)
        return decoded._asdict() | {"scale": np.array(list(vars(decoded.scale).values()) if decoded.scale else [])}

    names = [item.name for item in items]
    inputs = (stamps(listing.containers), names) if listing.containers else stamps(names)
    stored = cached(f"{entry} {shape.label}", (scale, inputs), as_arrays)
    fitted = PixelScale(black=stored["scale"][0], white=stored["scale"][1]) if len(stored["scale"]) else None
    return Decoded(stored["pixels"], stored["digests"], stored["thumbnails"], fitted)


def _shared_sources(touched: int, images: int, split: str) -> str:
    return (
        f"{touched:,} of the {counted(images, f'{split} image')} share a source with training images, so the "
        f"{split} error will look better than it is."
    )
