"""A run's folder: what it holds, who may write to it, and loading the model from it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from filelock import FileLock
from safetensors import SafetensorError
from torch import Tensor

from nas.files import write_whole
from nas.network.builder import build
from nas.network.classifier import Classifier
from nas.runs.result import RunResult, RunSettings
from nas.training.trainer import Trainer
from search_spaces.architecture import Architecture
from search_spaces.documents import FORMAT
from search_spaces.errors import InputError

_PLAIN_NAMES = {"key": "architecture", "scored_on": "the images scored"}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def check_free(self, settings: RunSettings) -> None:
        """Refuse a folder that holds anything but this same run."""
        if self._settings.exists():
            stored = RunSettings.read(self._settings)
            if other := [name for name, value in stored if value != getattr(settings, name)]:
                differing = ", ".join(_PLAIN_NAMES.get(name, name) for name in other)
                raise InputError(
                    f"{self.path} holds a run that differs in: {differing}. Give another --out, or remove it."
                )
            if self._result.exists() and not self._model.exists():
                raise InputError(
                    f"{self.path} holds a run's result, but not its weights. Give another --out, or remove it."
                )
        elif self.path.is_file() or any(not entry.name.startswith(".") for entry in self.path.glob("*")):
            raise InputError(f"{self.path} is not empty, and holds no run. Give another --out.")

    def lock(self) -> FileLock:
        """To be held by whoever writes here."""
        return FileLock(self.path / ".run.lock")

    def begin(self, settings: RunSettings, architecture: Architecture) -> None:
        self.check_free(settings)
        if not self._result.exists():
            write_whole(self._settings, settings.model_dump_json(indent=2))
            write_whole(self._architecture, architecture.to_json())

    def finished(self) -> RunResult | None:
        return RunResult.read(self._result) if self._result.exists() else None

    def save_checkpoint(self, trainer: Trainer) -> None:
        _save(self._checkpoint, trainer.checkpoint())

    def resume(self, trainer: Trainer) -> None:
        if self._checkpoint.exists():
            with _reading(self._checkpoint, "Remove it to train from the start."):
                trainer.restore(safetensors.torch.load(self._checkpoint.read_bytes()))

    def finish(self, model: Classifier, result: RunResult) -> None:
        _save(self._model, model.state_dict())
        write_whole(self._result, result.model_dump_json(indent=2))  # Last: it says that the rest is there.
        self._checkpoint.unlink(missing_ok=True)

    def load_model(self) -> Classifier:
        if not (result := self.finished()):
            cure = (
                "Run its retrain command again to finish it."
                if self._settings.exists()
                else "Give the folder that retrain printed."
            )
            raise InputError(f"{self.path} holds no finished run. {cure}")
        classes, size = result.data.classes, result.data.image_size
        model = Classifier(build(Architecture.read(self._architecture), len(classes), size), classes, size)
        with _reading(self._model, "Copy it again, or retrain into another folder."):
            model.load_state_dict(safetensors.torch.load(self._model.read_bytes()))
        return model.eval()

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


def load(run_dir: str | Path) -> Classifier:
    """A run's trained model, on the CPU and ready for inference on RGB values from 0 to 1."""
    return RunFolder(Path(run_dir).expanduser()).load_model()


def _save(path: Path, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_whole(path, safetensors.torch.save(plain, {"format": "pt", "nas_format": str(FORMAT)}))


@contextmanager
def _reading(path: Path, cure: str) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, FileNotFoundError, KeyError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is missing, cut off or not this run's ({cause}). {cure}") from None
