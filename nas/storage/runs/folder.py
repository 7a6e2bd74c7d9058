"""A run's folder: what it holds, who may write to it, and loading the model from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from nas.data.images import Images
from nas.models.classifier import Classifier
from nas.models.model import Model, model_for, resolve_network
from nas.stats.scores import Score
from nas.storage.runs import worst_images
from nas.storage.runs.result import RunResult, RunSettings
from nas.storage.runs.tensor_files import load_tensors, save_tensors
from nas.system.files import write_whole
from nas.training.trainer import Trainer
from search_spaces.errors import InputError
from search_spaces.file_kinds import expecting
from search_spaces.outside import Network, read_network

_PLAIN_NAMES = {"key": "architecture", "scored_on": "the images scored", "image_size": "image size"}
_PLAIN_NAMES |= dict.fromkeys(("images", "fingerprint", "balanced", "official"), "data")
_RESTORE = "Copy it again, or remove the run's folder and retrain."


class FinishedRun(NamedTuple):
    result: RunResult
    model: Model
    classifier: Classifier


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def check_free(self, settings: RunSettings) -> None:
        """Refuse a folder that holds anything but this same run, or holds it damaged."""
        if begun := self.begun():
            if differing := _differences(settings, begun):
                raise InputError(
                    f"{self.path} holds a run that differs in: {differing}. Give another --out, or remove it."
                )
            if result := self.finished():
                if differing := _differences(settings, result):
                    raise InputError(f"{self._result} is from a run that differs in: {differing}. {_RESTORE}")
                self._load_model(result)
        elif self.path.is_file() or any(not entry.name.startswith(".") for entry in self.path.glob("*")):
            raise InputError(f"{self.path} is not empty, and holds no run. Give another --out.")

    def lock(self) -> FileLock:
        """To be held by whoever writes here."""
        return FileLock(self.path / ".run.lock")

    def begin(self, settings: RunSettings, architecture: Network) -> None:
        self.check_free(settings)
        if not self._result.exists():
            write_whole(self._settings, settings.model_dump_json(indent=2))
            write_whole(self._architecture, architecture.to_json())

    def begun(self) -> RunSettings | None:
        return RunSettings.read(self._settings) if self._settings.exists() else None

    def finished(self) -> RunResult | None:
        """`check_free` and `open` see to it that the weights are whole."""
        return RunResult.read(self._result) if self._result.exists() else None

    def save_checkpoint(self, trainer: Trainer) -> None:
        save_tensors(self._checkpoint, trainer.checkpoint())

    def resume(self, trainer: Trainer) -> None:
        if self._checkpoint.exists():
            trainer.restore(load_tensors(self._checkpoint, trainer.checkpoint(), "Remove it to train from the start."))

    def save_worst_images(self, score: Score, scored: Images) -> None:
        if score.worst:
            write_whole(self.path / worst_images.file_name(score), worst_images.as_strip(score, scored))

    def finish(self, model: Classifier, result: RunResult) -> None:
        save_tensors(self._model, model.state_dict())
        self.save_result(result)  # Last: it says that the rest is there.
        self._checkpoint.unlink(missing_ok=True)

    def save_result(self, result: RunResult) -> None:
        write_whole(self._result, result.model_dump_json(indent=2))

    def open(self) -> FinishedRun:
        if not (result := self.finished()):
            cure = (
                "Run its retrain command again to finish it."
                if self._settings.exists()
                else "Give the folder that retrain printed."
            )
            raise InputError(f"{self.path} holds no finished run. {cure}")
        return self._load_model(result)

    def _load_model(self, result: RunResult) -> FinishedRun:
        if not self._model.exists():
            raise InputError(f"{self.path} holds a run's result, but not its weights. {_RESTORE}")
        if (architecture := read_network(self._architecture)).key != result.key:
            raise InputError(f"{self._architecture} is not the architecture that was trained. {_RESTORE}")
        classes, shape = result.data.classes, result.data.shape
        described = model_for(architecture, shape, len(classes))
        model = Classifier(described.build(), classes, shape, result.data.scale)
        weights = load_tensors(self._model, model.state_dict(), _RESTORE)
        if model.load_state_dict(weights, strict=False).unexpected_keys:
            raise InputError(f"{self._model} has the weights of a larger network. {_RESTORE}")
        return FinishedRun(result, described, model.eval())

    @property
    def _settings(self) -> Path:
        return self.path / "settings.json"

    @property
    def _architecture(self) -> Path:
        return self.path / "architecture.json"

    @property
    def _checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def _model(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def _result(self) -> Path:
        return self.path / "result.json"


def load(run_dir: str | Path, arch: str | None = None) -> Classifier:
    """A run's trained model, on the CPU and ready for inference on values from 0 to 1.

    A run of your own MODULE:FUNCTION needs that as `arch`: a folder alone never makes code run.
    """
    return open_run(run_dir, arch).classifier


def open_run(run_dir: str | Path, arch: str | None = None) -> FinishedRun:
    named = resolve_network(arch) if arch else None
    with expecting(path := Path(run_dir).expanduser(), None, "a run. Give the folder that retrain printed"):
        run = RunFolder(path).open()
    if named and named.key != run.result.key:
        raise InputError(f"{path} holds a run of {run.result.name}, and not of {arch}.")
    return run


def _differences(settings: RunSettings, stored: RunSettings) -> str:
    ours, theirs = (dict(each) | {"data": None} | each.data.identity for each in (settings, stored))
    names = (_PLAIN_NAMES.get(name, name) for name, value in ours.items() if value != theirs.get(name))
    return ", ".join(dict.fromkeys(names))
