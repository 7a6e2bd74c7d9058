"""The `retrain` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import nas
from nas.cli import options
from nas.cli.app import run
from nas.cli.display import print_table, say, showing_progress

_WHAT, _HOW = "What to train (by default the knee of the front)", "How"
_MAX_CLASSES_SHOWN = 30


def retrain(
    study: options.StudyName = None,
    trials: Annotated[
        list[int] | None, Option("--trial", metavar="N", help="A trial of the study.", rich_help_panel=_WHAT)
    ] = None,
    pick: Annotated[str | None, Option(help="best, knee or fastest.", rich_help_panel=_WHAT)] = None,
    front: Annotated[bool, Option("--front", help="The whole front.", rich_help_panel=_WHAT)] = False,
    pins: Annotated[
        bool, Option("--pins", help="The study's pins, for a fair comparison.", rich_help_panel=_WHAT)
    ] = False,
    archs: Annotated[
        list[str] | None, Option("--arch", metavar="ARCH", help="A preset or JSON file.", rich_help_panel=_WHAT)
    ] = None,
    widen: Annotated[
        float | None,
        Option(metavar="FACTOR", help="Scale their widths. --pins stay as they are.", rich_help_panel=_WHAT),
    ] = None,
    recipe: Annotated[
        str | None,
        Option(help="fast, long, shortnet or densenet. By default a preset's, or fast.", rich_help_panel=_HOW),
    ] = None,
    epochs: Annotated[float | None, Option(help="By default the recipe's.", rich_help_panel=_HOW)] = None,
    seeds: Annotated[int, Option(help="Runs of each network, on paired seeds.", rich_help_panel=_HOW)] = 1,
    seed: Annotated[int, Option(help="The first of them.", rich_help_panel=_HOW)] = 0,
    validate: Annotated[
        bool,
        Option("--validate", help="Score on held-back images, and leave the test set unread.", rich_help_panel=_HOW),
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder, or that of several.", rich_help_panel=_HOW)
    ] = None,
    dataset: options.Dataset = None,
    data_dir: options.DataDir = None,
    image_size: options.ImageSize = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    flips: options.Flips = None,
    device: options.Device = None,
    latency_device: options.LatencyDevice = None,
    latency_batch: options.LatencyBatch = None,
    storage: options.Storage = None,
) -> None:
    """Train in full, test once, and save the model."""
    given = locals() | {"trials": trials or (), "archs": archs or ()}
    from nas.reporting.panels.retrained import own_latencies
    from nas.reporting.tables import class_rows, difference_rows, error_rows

    with showing_progress() as progress:
        done = nas.run_retrain(progress=progress, **given)
    first, latencies = done.networks[0].first, own_latencies(done.networks)
    if len(done.runs) == 1 and first.data.balanced and len(first.classes) <= _MAX_CLASSES_SHOWN:
        print_table("By class", class_rows(first))
    print_table(f"The {first.conditions}; latency on {first.latency_setup.label}", error_rows(done.networks, latencies))
    if differences := difference_rows(done.networks, latencies):
        print_table("Differences on paired seeds", differences)
    for folder in done.runs:
        say(f"Run: {folder}")
    for label, path in (("Table", done.comparison), ("Report", done.report)):
        if path:
            say(f"{label}: {path}")


if __name__ == "__main__":
    run(retrain)
