"""What a latency depends on besides the network."""

from typing import Literal

from pydantic import Field

from nas.system.wording import counted
from search_spaces.documents import Value

DEFAULT_BATCH = 100
MAX_BATCH = 4096

RuntimeName = Literal["onnx", "onnx-int8", "torch"]
_RUNTIME_LABELS = {"onnx": ", ONNX Runtime", "onnx-int8": ", ONNX Runtime int8", "torch": ""}


class Setup(Value):
    """Timings share an axis only if their setups are equal."""

    hardware: str
    runtime: RuntimeName = "torch"
    threads: int | None = None
    """None on an accelerator."""
    batch: int = Field(ge=1, le=MAX_BATCH)

    @property
    def label(self) -> str:
        threads = f", {counted(self.threads, 'thread')}" if self.threads else ""
        return f"{self.hardware}{_RUNTIME_LABELS[self.runtime]}{threads}, batch {self.batch}"


class Timing(Value):
    ratio: float
    """The network's time over that of the reference network, which ran in alternation with it."""
    reference_ms: float

    @property
    def ms(self) -> float:
        return self.ratio * self.reference_ms


def choose_batch(given: int | None, study_setup: Setup | None) -> int | None:
    """None leaves it to the timer: `DEFAULT_BATCH`, or less if memory is short."""
    if given is not None:
        return given
    return study_setup.batch if study_setup else None
