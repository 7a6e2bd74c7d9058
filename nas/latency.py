"""The `latency` command."""

from typing import Annotated

from typer import Option

import nas
from nas.cli import options
from nas.cli.app import run
from nas.cli.display import print_table, say, showing_progress


def latency(
    study: options.StudyName = None,
    latency_device: Annotated[
        str | None, Option("--latency-device", "--device", help="By default the accelerator, if there is one.")
    ] = None,
    latency_batch: options.LatencyBatch = None,
    storage: options.Storage = None,
) -> None:
    """Time a study's architectures on this machine. The report gains an axis for it."""
    from nas.reporting.tables import front_rows

    with showing_progress() as progress:
        timed, setup = nas.time_study(
            study, latency_device=latency_device, latency_batch=latency_batch, storage=storage, progress=progress
        )
    print_table(
        f"The front on {setup.label}: short-run validation errors on {timed.settings.data.label}",
        front_rows(timed, setup),
    )
    say(f"Report: {timed.location.report}")


if __name__ == "__main__":
    run(latency)
