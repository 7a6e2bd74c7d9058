"""Where a retraining's runs go, and what it finds there."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from nas.storage.runs.folder import RunFolder
from nas.system.files import safe_name
from nas.training.recipes import RECIPES
from nas.workflows.options import RetrainRequest
from nas.workflows.retraining.selection import choose_training
from search_spaces.errors import InputError
from search_spaces.outside import Network


def run_folders(
    request: RetrainRequest,
    architectures: Sequence[Network],
    home: Path,
    data_name: str,
    epochs: float | None = None,
) -> dict[tuple[int, Network], RunFolder]:
    """By seed and architecture. It needs no images, so that a run which has begun can say how to read them."""
    recipe, asked = choose_training(request, architectures)
    length = f"{epochs or asked or recipe.epochs or RECIPES[recipe.base].epochs:g}ep"
    folders: dict[tuple[int, Network], RunFolder] = {}
    for seed, architecture in product(range(request.seed, request.seed + request.seeds), architectures):
        parts = [architecture.name, data_name, recipe.name, length, f"seed{seed}"]
        folder = RunFolder(home / "-".join(map(safe_name, parts + ["validate"] * request.validate)))
        if folder in folders.values():
            raise InputError(f"Two of the architectures would share the folder {folder.path}. Rename one.")
        folders[seed, architecture] = folder
    return dict.fromkeys(folders, RunFolder(home)) if request.out and len(folders) == 1 else folders
