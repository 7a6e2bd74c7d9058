"""Options that several commands have."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_DATA, _MACHINE = "Data", "Machine"

Dataset = Annotated[
    str | None,
    Option(help="cifar10 (the default), cifar100, svhn, digits, or the path of your images.", rich_help_panel=_DATA),
]
DataDir = Annotated[
    Path | None, Option(help="A folder with the data set, in place of a download.", rich_help_panel=_DATA)
]
ImageSize = Annotated[
    int | None, Option(help="Pixels a side. By default it follows the images.", rich_help_panel=_DATA)
]
Labels = Annotated[
    str | None,
    Option(
        metavar="FILE[:COLUMN]",
        help="Where the labels are, if there is doubt: a table, a column, folders or names.",
        rich_help_panel=_DATA,
    ),
]
Groups = Annotated[
    str | None,
    Option(
        metavar="REGEX|COLUMN|none",
        help="Which images share a source. By default their pixels tell.",
        rich_help_panel=_DATA,
    ),
]
Flips = Annotated[
    bool | None,
    Option("--flips/--no-flips", help="Train on mirror images too. By default only CIFAR does.", rich_help_panel=_DATA),
]
Device = Annotated[
    str | None,
    Option(help="cpu, cuda, cuda:1, … By default the accelerator, if there is one.", rich_help_panel=_MACHINE),
]
LatencyDevice = Annotated[
    str | None, Option(help="Where to time. By default where training runs.", rich_help_panel=_MACHINE)
]
LatencyBatch = Annotated[
    int | None, Option(help="Images in a timed batch: the study's, or up to 100.", rich_help_panel=_MACHINE)
]
Storage = Annotated[
    str | None,
    Option(metavar="URL", help="postgresql://… for several machines. Or set NAS_STORAGE.", rich_help_panel=_MACHINE),
]
StudyName = Annotated[str | None, Option(metavar="NAME", help="The study. Needless where there is only one.")]
RunDir = Annotated[Path, Argument(metavar="RUN_DIR", help="The folder that retrain made.")]
