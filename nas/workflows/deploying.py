"""Using a run's model: exporting it, and classifying files with it."""

from pathlib import Path

from nas.deploy.onnx_export import to_onnx
from nas.deploy.prediction import Prediction, predict_files
from nas.storage.runs.folder import load
from nas.system.devices import choose_device
from nas.system.files import write_whole
from nas.workflows import options
from search_spaces.errors import InputError


def export_onnx(run_dir: options.RunDir, onnx: options.OnnxFile = None) -> Path:
    """Write `onnx`, by default model.onnx in the run's folder, once ONNX Runtime has agreed with PyTorch."""
    path = Path(onnx or Path(run_dir, "model.onnx")).expanduser()
    if path.is_dir() or (path.exists() and path.suffix.lower() != ".onnx"):
        raise InputError(f"{path} exists, and is not an .onnx file. Give --onnx another name.")
    write_whole(path, to_onnx(load(run_dir)))
    return path


def classify(run_dir: options.RunDir, images: options.ImageFiles, *, device: options.Device = None) -> list[Prediction]:
    """The likeliest class of each file."""
    if not images:
        raise InputError("Give at least one image.")
    return predict_files(load(run_dir), list(map(Path, images)), choose_device(device))
