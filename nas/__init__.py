"""Search the wirings between DenseNet and ShortNet. All that a command does can be done from here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nas.data.checking import check_data
    from nas.data.download import fetch_data
    from nas.description import describe
    from nas.errors import TrainingError
    from nas.network.builder import build
    from nas.progress import Progress
    from nas.reporting.output import write_report
    from nas.retraining.retrain import run_retrain
    from nas.runs.folder import load
    from nas.runs.onnx_export import export_onnx
    from nas.runs.prediction import classify
    from nas.searching.retiming import time_study
    from nas.searching.search import run_search
    from nas.timing.side_by_side import time_architectures
    from search_spaces.errors import InputError

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Progress",
    "TrainingError",
    "build",
    "check_data",
    "classify",
    "describe",
    "export_onnx",
    "fetch_data",
    "load",
    "run_retrain",
    "run_search",
    "time_architectures",
    "time_study",
    "write_report",
]

# Imported on first use, so that a command which needs no torch does not wait for it.
_HOMES = {
    "InputError": "search_spaces.errors",
    "Progress": "nas.progress",
    "TrainingError": "nas.errors",
    "build": "nas.network.builder",
    "check_data": "nas.data.checking",
    "classify": "nas.runs.prediction",
    "describe": "nas.description",
    "export_onnx": "nas.runs.onnx_export",
    "fetch_data": "nas.data.download",
    "load": "nas.runs.folder",
    "run_retrain": "nas.retraining.retrain",
    "run_search": "nas.searching.search",
    "time_architectures": "nas.timing.side_by_side",
    "time_study": "nas.searching.retiming",
    "write_report": "nas.reporting.output",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nas' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
