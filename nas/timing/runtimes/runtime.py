"""What a runtime must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager

from nas.models.model import Model
from nas.system.progress import Progress
from nas.timing.setup import Setup

Stopwatch = Callable[[int], float]
"""Runs a model so many times, and gives the seconds that one took."""


class Runtime(ABC):
    device: str
    keeps_activations: bool = False
    """Whether each model that is ready to run holds on to the memory of its activations."""
    weight_copies: int = 2
    """Besides the one that stays, while a model is made ready."""

    @abstractmethod
    def setup(self, batch: int) -> Setup: ...

    @abstractmethod
    def exclusive(self, progress: Progress) -> AbstractContextManager[object]:
        """The device to itself, set up as for deployment. Stopwatches are made and used within it."""

    @abstractmethod
    def stopwatch(self, model: Model, batch: int) -> Stopwatch: ...

    @abstractmethod
    def free_bytes(self, wanted: int) -> int:
        """It empties its caches first, if that much is not free without."""
