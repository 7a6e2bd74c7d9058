"""Classifying files with a run's model."""

from pathlib import Path

from nas.deploy.prediction import Prediction, predict_files
from nas.storage.runs.folder import load
from nas.system.devices import choose_device
from nas.workflows import options
from search_spaces.errors import InputError


def classify(
    run_dir: options.RunDir, images: options.ImageFiles, *, device: options.Device = None, arch: options.OwnModel = None
) -> list[Prediction]:
    """The likeliest class of each file."""
    if not images:
        raise InputError("Give at least one image.")
    return predict_files(load(run_dir, arch), list(map(Path, images)), choose_device(device))
