"""Each option's type, default and help, once for the command and the call. `--help` waits for this: keep it light."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from nas.system.progress import SILENT, Progress
from nas.workflows.calls import Help
from search_spaces.shapes import CIFAR_SHAPE
from search_spaces.wiring import WiringRule

if TYPE_CHECKING:
    from nas.data.description import DataSource
    from search_spaces.architecture import Architecture

DEFAULT_SPACE, DEFAULT_SAMPLER = "connectivity", "front"
DEFAULT_OBJECTIVES = "error,latency,params"
DEFAULT_TRIALS, DEFAULT_SEED, DEFAULT_MARGIN = 50, 0, 1.0

_DATA, _MACHINE, _BUDGET, _AIM = "Data", "Machine", "Budget", "Objectives and limits"
_WHAT, _HOW = "What to train (by default the recommended network)", "How"

Dataset = Annotated[
    str | Path | None, Help("cifar10 (the default), cifar100, svhn, digits, or the path of your images.", _DATA)
]
DataDir = Annotated[Path | str | None, Help("A folder with the data set, in place of a download.", _DATA)]
ImageSize = Annotated[
    str | int | tuple[int, int] | None,
    Help("A square's side, or height and width as in 32x64. By default it follows the images.", _DATA, "H[xW]"),
]
Channels = Annotated[int | None, Help("By default 1 if your images are all grey.", _DATA, "1|3")]
Labels = Annotated[
    str | Path | None,
    Help(
        "Where the labels are, if there is doubt: a table, a column, folders, subfolders or names.",
        _DATA,
        "FILE[:COLUMN]",
    ),
]
Groups = Annotated[
    str | None, Help("Which images share a source. By default their pixels tell.", _DATA, "REGEX|COLUMN|none")
]
Device = Annotated[str | None, Help("cpu, cuda, cuda:1, … By default the accelerator, if there is one.", _MACHINE)]
TimingDevice = Annotated[
    str | None,
    Help(
        "By default a CUDA GPU, if there is one and the runtime can be torch.",
        _MACHINE,
        flag="--latency-device --device",
    ),
]
Runtime = Annotated[
    str | None,
    Help("What is timed: the study's, or onnx on a CPU and torch on a GPU.", _MACHINE, "onnx|onnx-int8|torch"),
]
LatencyThreads = Annotated[int | None, Help("Threads of a timing: the study's, or one for each core.", _MACHINE, "N")]
Again = Annotated[bool, Help("Replace the study's timings in this setup.")]
LatencyBatch = Annotated[int | None, Help("Images in a timed batch: the study's, or up to 100.", _MACHINE)]
Storage = Annotated[str | None, Help("postgresql://… for several machines. Or set NAS_STORAGE.", _MACHINE, "URL")]
StudyName = Annotated[str | None, Help("The study. Needless where there is only one.", metavar="NAME")]
FiguresDir = Annotated[
    Path | str | None, Help("Also write each figure as SVG and PDF, and each table as CSV and LaTeX.", metavar="DIR")
]
EmbedImages = Annotated[bool, Help("Put your own images into the report: those that each run gets most wrong.")]
RunDir = Annotated[Path | str, Help("The folder that retrain made.", metavar="RUN_DIR", is_argument=True)]
ImageFiles = Annotated[Sequence[Path | str], Help("Image files of any size.", metavar="IMAGE", is_argument=True)]
OwnModel = Annotated[
    str | None, Help("For a run of your own model: its code runs only if you name it.", metavar="MODULE:FUNCTION")
]
ARCH_HELP = "A preset, a JSON file, torchvision:NAME, timm:NAME or MODULE:FUNCTION"
Architectures = Sequence["str | Path | Architecture"]


@dataclass(frozen=True)
class DataRequest:
    """Which images to read, and how."""

    dataset: Dataset = None
    _: KW_ONLY
    data_dir: DataDir = None
    image_size: ImageSize = None
    channels: Channels = None
    labels: Labels = None
    groups: Groups = None
    progress: Progress = field(default=SILENT, repr=False)

    def source(self, stored: DataSource, flips: bool | None = None) -> DataSource:
        return stored.changed(
            self.dataset, self.data_dir, self.image_size, flips, self.labels, self.groups, self.channels
        )


@dataclass(frozen=True, kw_only=True)
class TrainingRequest(DataRequest):
    """The options that a search and a retraining share."""

    dataset: Dataset = None  # Again, so that these calls take it by keyword alone.
    flips: Annotated[
        bool | None, Help("Train on mirror images too. By default only CIFAR does.", _DATA, flag="--flips/--no-flips")
    ] = None
    device: Device = None
    at_once: Annotated[
        int | None, Help("Trainings at once in a process: up to 8 on a CUDA GPU, and else 1.", _MACHINE, "N")
    ] = None
    runtime: Runtime = None
    latency_device: Annotated[str | None, Help("Where torch is timed. By default where training runs.", _MACHINE)] = (
        None
    )
    latency_threads: LatencyThreads = None
    latency_batch: LatencyBatch = None
    storage: Storage = None


@dataclass(frozen=True, kw_only=True)
class SearchRequest(TrainingRequest):
    """What is left out comes from the study that `study` names, or is the default."""

    space: Annotated[
        str | Path | None,
        Help(
            f"{DEFAULT_SPACE} (the default), connectivity-53, connectivity-fixed, wiring, compact, compact-deep, "
            "or a file.",
            metavar="NAME|FILE",
        ),
    ] = None
    rules: Mapping[str, WiringRule] | None = None
    """Wiring rules of your own, by the names that the space's file gives in its `wiring` settings."""
    study: Annotated[
        str | None, Help("By default SPACE-DATASET. A stored one supplies the options left out.", metavar="NAME")
    ] = None
    pins: Annotated[Architectures, Help(f"{ARCH_HELP} to compare with.", metavar="ARCH", flag="--pin")] = ()
    no_pins: Annotated[bool, Help("Leave the space's pins out.")] = False
    sampler: Annotated[str | None, Help(f"{DEFAULT_SAMPLER} (the default), tpe, nsga2, gp or random.")] = None
    seed: Annotated[int | None, Help(f"{DEFAULT_SEED} by default.")] = None
    trials: Annotated[int | None, Help(f"The study's total, pins included. {DEFAULT_TRIALS} by default.", _BUDGET)] = (
        None
    )
    time: Annotated[str | float | None, Help("Such as 30m, confirmation included.", _BUDGET)] = None
    epochs: Annotated[
        str | float | Sequence[float] | None,
        Help("Of each rung, such as 1,4,16. All trials train at the first, and the promising ones climb.", _BUDGET),
    ] = None
    half_resolution: Annotated[
        bool | None,
        Help("Half is the default for connectivity on a CPU.", _BUDGET, flag="--half-resolution/--full-resolution"),
    ] = None
    confirm: Annotated[
        int | None, Help("Fresh seeds for the pins, their rivals and the recommended network.", _BUDGET, "SEEDS")
    ] = None
    workers: Annotated[int, Help("Processes, spread over the GPUs or the cores.", _BUDGET)] = 1
    objectives: Annotated[
        str | Sequence[str] | None,
        Help(f"Of error, latency, params and macs. By default {DEFAULT_OBJECTIVES}; with --at-macs, error.", _AIM),
    ] = None
    margin: Annotated[
        float | None,
        Help(f"How much more error still counts as a match. {DEFAULT_MARGIN:g} by default.", _AIM, "POINTS"),
    ] = None
    max_latency: Annotated[float | None, Help("Needs --latency-batch.", _AIM, "MS")] = None
    max_params: Annotated[str | float | None, Help("Such as 500k.", _AIM)] = None
    max_macs: Annotated[str | float | None, Help("Such as 20M.", _AIM)] = None
    at_macs: Annotated[
        str | float | None, Help("Scale every network to this cost, such as 20M, and rank them by error.", _AIM)
    ] = None


@dataclass(frozen=True, kw_only=True)
class RetrainRequest(TrainingRequest):
    """With a study, the data and the latency setup default to the study's."""

    study: StudyName = None
    trials: Annotated[Sequence[int], Help("A trial of the study.", _WHAT, "N", "--trial")] = ()
    pick: Annotated[str | None, Help("recommended, best, knee or fastest.", _WHAT)] = None
    front: Annotated[bool, Help("The whole front.", _WHAT)] = False
    pins: Annotated[bool, Help("The study's pins, for a fair comparison.", _WHAT)] = False
    archs: Annotated[Architectures, Help(f"{ARCH_HELP}.", _WHAT, "ARCH", "--arch")] = ()
    widen: Annotated[float | None, Help("Scale their widths. --pins stay as they are.", _WHAT, "FACTOR")] = None
    recipe: Annotated[
        str | Path | None,
        Help(
            "fast, long, light, shortnet, densenet or a TOML file. By default a preset's, or fast.", _HOW, "NAME|FILE"
        ),
    ] = None
    epochs: Annotated[float | None, Help("By default a compact preset's own, or else the recipe's.", _HOW)] = None
    seeds: Annotated[int, Help("Runs of each network, on paired seeds.", _HOW)] = 1
    seed: Annotated[int, Help("The first of them.", _HOW)] = 0
    validate: Annotated[bool, Help("Score on held-back images, and leave the test set unread.", _HOW)] = False
    out: Annotated[Path | str | None, Help("The run's folder, or that of several.", _HOW, "DIR")] = None


@dataclass(frozen=True)
class ExportRequest:
    """The data and the latency setup are for `int8`, and default to the run's."""

    run_dir: RunDir
    onnx: Annotated[
        Path | str | None, Help("By default model.onnx, or model-int8.onnx, in the run's folder.", metavar="FILE")
    ] = None
    _: KW_ONLY
    arch: OwnModel = None
    int8: Annotated[bool, Help("Quantise it, and compare its size, error and latency with float32's.")] = False
    dataset: Annotated[str | Path | None, Help("For --int8: the run's images, if they have moved.", _DATA)] = None
    data_dir: DataDir = None
    labels: Labels = None
    groups: Groups = None
    latency_threads: Annotated[int | None, Help("For --int8. By default the run's.", _MACHINE, "N")] = None
    latency_batch: Annotated[int | None, Help("For --int8. By default the run's.", _MACHINE)] = None
    progress: Progress = field(default=SILENT, repr=False)


@dataclass(frozen=True, kw_only=True)
class TimingRequest:
    """The latency setup, whatever is timed in it."""

    runtime: Runtime = None
    latency_device: TimingDevice = None
    latency_threads: LatencyThreads = None
    latency_batch: LatencyBatch = None
    progress: Progress = field(default=SILENT, repr=False)


@dataclass(frozen=True)
class StudyTimingRequest(TimingRequest):
    study: StudyName = None
    _: KW_ONLY
    again: Again = False
    archs: Annotated[
        Architectures,
        Help(
            f"{ARCH_HELP}, in place of a study. With --study, your own models in it.",
            metavar="ARCH",
            flag="--arch",
        ),
    ] = ()
    storage: Storage = None


@dataclass(frozen=True)
class ArchitecturesTimingRequest(TimingRequest):
    archs: Architectures
    num_classes: int = 10
    image_size: str | int | tuple[int, int] = CIFAR_SHAPE.height
    _: KW_ONLY
    channels: int = CIFAR_SHAPE.channels
