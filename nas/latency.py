"""The `latency` command."""

from typing import Annotated

from typer import Option

import nas
from nas.cli import options
from nas.cli.app import run
from nas.cli.display import print_table, say, showing_progress
from nas.data.catalog import NATIVE_SIZE
from nas.system.wording import milliseconds
from search_spaces.errors import InputError


def latency(
    study: options.StudyName = None,
    archs: Annotated[
        list[str] | None, Option("--arch", metavar="ARCH", help="A preset or JSON file, in place of a study.")
    ] = None,
    image_size: Annotated[int | None, Option(help="For --arch: pixels a side, by default 32.")] = None,
    latency_device: Annotated[
        str | None, Option("--latency-device", "--device", help="By default the accelerator, if there is one.")
    ] = None,
    latency_batch: options.LatencyBatch = None,
    storage: options.Storage = None,
) -> None:
    """Time a study on this machine, which gives its report another axis. Or time architectures side by side."""
    if archs:
        if study is not None or storage is not None:
            raise InputError("Give --arch or a study, not both. To time one within a study, add it with search --pin.")
        return _side_by_side(archs, NATIVE_SIZE if image_size is None else image_size, latency_device, latency_batch)
    if image_size is not None:
        raise InputError("--image-size goes with --arch. A study is timed at its own.")
    return _time_study(study, storage, latency_device, latency_batch)


def _side_by_side(archs: list[str], size: int, device: str | None, batch: int | None) -> None:
    with showing_progress() as progress:
        latencies, setup = nas.time_architectures(
            archs, image_size=size, latency_device=device, latency_batch=batch, progress=progress
        )
    first = next(iter(latencies.values()))
    rows = [
        {"name": name, "latency ms": milliseconds(ms), "speed": f"{first / ms:.2f}×"} for name, ms in latencies.items()
    ]
    print_table(f"{size}×{size} images on {setup.label}", rows)


def _time_study(study: str | None, storage: str | None, device: str | None, batch: int | None) -> None:
    from nas.reporting.tables import front_rows
    from nas.workflows.latency import time_and_report

    with showing_progress() as progress:
        timed, setup, report = time_and_report(study, device, batch, storage, progress)
    print_table(
        f"The front on {setup.label}: short-run validation errors on {timed.settings.data.label}",
        front_rows(timed, setup),
    )
    if report:
        say(f"Report: {report}")


if __name__ == "__main__":
    run(latency)
