"""Search the wirings between DenseNet and ShortNet. All that a command does can be done from here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nas.data.download import fetch_data
    from nas.models.model import build
    from nas.reporting.output import write_report
    from nas.storage.runs.folder import load
    from nas.system.errors import TrainingError
    from nas.system.progress import Progress
    from nas.workflows.checking import check_data
    from nas.workflows.describing import describe
    from nas.workflows.exporting import export_onnx
    from nas.workflows.latency import time_architectures, time_study
    from nas.workflows.predicting import classify
    from nas.workflows.retraining.retrain import run_retrain
    from nas.workflows.searching.search import run_search
    from search_spaces.errors import InputError

__version__ = "0.2.0"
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
    "Progress": "nas.system.progress",
    "TrainingError": "nas.system.errors",
    "build": "nas.models.model",
    "check_data": "nas.workflows.checking",
    "classify": "nas.workflows.predicting",
    "describe": "nas.workflows.describing",
    "export_onnx": "nas.workflows.exporting",
    "fetch_data": "nas.data.download",
    "load": "nas.storage.runs.folder",
    "run_retrain": "nas.workflows.retraining.retrain",
    "run_search": "nas.workflows.searching.search",
    "time_architectures": "nas.workflows.latency",
    "time_study": "nas.workflows.latency",
    "write_report": "nas.reporting.output",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nas' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
