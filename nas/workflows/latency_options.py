"""The options of `latency`, once for the command and the calls. `--help` waits for this: keep it light."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated

from nas.system.progress import SILENT, Progress
from nas.workflows import options
from nas.workflows.calls import Help
from search_spaces.shapes import CIFAR_SHAPE, ImageSize


@dataclass(frozen=True, kw_only=True)
class TimingRequest:
    """The latency setup, whatever is timed in it."""

    runtime: options.Runtime = None
    latency_device: options.TimingDevice = None
    latency_threads: options.LatencyThreads = None
    latency_batch: options.LatencyBatch = None
    progress: Progress = field(default=SILENT, repr=False)


@dataclass(frozen=True)
class StudyTimingRequest(TimingRequest):
    study: options.StudyName = None
    _: KW_ONLY
    again: options.Again = False
    archs: Annotated[
        options.Architectures,
        Help(
            f"{options.ARCH_HELP}, in place of a study. With --study, your own models in it.",
            metavar="ARCH",
            flag="--arch",
        ),
    ] = ()
    storage: options.Storage = None


@dataclass(frozen=True)
class ArchitecturesTimingRequest(TimingRequest):
    archs: options.Architectures
    num_classes: int = 10
    image_size: str | ImageSize = CIFAR_SHAPE.height
    _: KW_ONLY
    channels: int = CIFAR_SHAPE.channels
