"""Choosing the reader for a user's path."""

from collections import Counter
from pathlib import Path

from nas.data.archives import unpacked
from nas.data.listing import Listing
from nas.data.readers.arrays import list_arrays
from nas.data.readers.choices import Choices
from nas.data.readers.cifar import find_batches, list_batches
from nas.data.readers.image_files import list_image_files
from nas.data.readers.parquet import holds_images, list_parquet
from nas.data.readers.tree import File, Tree, scan
from nas.system.wording import counted
from search_spaces.errors import InputError

_FEW_IMAGES = 10
"""As many as a set's preview has."""
_MAX_NESTING = 2


def list_images(path: Path, labels: str | None = None, groups: str | None = None) -> Listing:
    if not path.exists():
        raise InputError(f"The images are no longer at {path}. Say where they are with --dataset PATH.")
    root, tree = _unpacked_tree(path)
    choices, images = Choices.parse(labels, groups, root), tree["images"]
    if parquet := [file for file in tree["parquet"] if holds_images(file)]:
        listing, unread = list_parquet(parquet, choices), tree["arrays"]
    elif batches := find_batches(tree):
        listing, unread = list_batches(batches), tree["arrays"]
        if labels:
            raise InputError(f"--labels {labels} cannot be used: CIFAR's batches are read with their own labels.")
    elif tree["arrays"] and len(images) < _FEW_IMAGES:
        listing, unread = list_arrays(tree["arrays"], choices), tree["parquet"]
    elif images and root.is_dir():
        listing, unread = list_image_files(path, tree, choices), tree["arrays"]
        images = []
    else:
        found = _by_ending([file for files in tree.values() for file in files])
        raise InputError(
            f"{path} holds no set of images{f', only {found}' if found else ''}. Give a folder of image files, "
            "parquet files with a column of images, .npz or .npy arrays, or a zip or tar archive of those."
        )
    is_other_table = choices.table and not any(map(choices.table.samefile, listing.containers))
    if listing.containers and (choices.labels_from or is_other_table):
        raise InputError(
            f"--labels {labels} cannot be used: the images are inside {listing.containers[0].name}, and not files of "
            "their own. Give the name of a column or an array that is stored with them."
        )
    listing.leave_out("beside the files that hold the set", (file.path for file in images))
    read = set(map(str, listing.containers))
    if unread := [file for file in (*unread, *tree["archives"], *tree["others"]) if file.location not in read]:
        may_label = any(file.ending in (".xlsx", ".xls", ".ods", ".json") for file in unread)
        listing.notes.append(f"Not read: {_by_ending(unread)}." + " Labels must be saved as CSV." * may_label)
    return listing


def _unpacked_tree(root: Path) -> tuple[Path, Tree]:
    """Archives are opened where there is nothing else to read. What lies beside them, such as a table, stays."""
    tree = scan(root)
    for _ in range(_MAX_NESTING):
        has_images = len(tree["images"]) >= _FEW_IMAGES or any(map(holds_images, tree["parquet"]))
        if not tree["archives"] or has_images or tree["arrays"] or find_batches(tree):
            break
        folder = unpacked([Path(file.location) for file in tree.pop("archives")])
        root = root if root.is_dir() else folder
        for kind, files in scan(folder).items():
            tree[kind] += files
    return root, tree


def _by_ending(files: list[File]) -> str:
    endings = Counter(file.ending for file in files).most_common(5)
    return ", ".join(counted(count, f"{ending or 'other'} file") for ending, count in endings)
