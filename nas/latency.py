"""The `latency` command."""

from typing import Annotated

from nas.cli.app import run
from nas.cli.display import showing_progress
from nas.workflows import options
from nas.workflows.calls import Help
from search_spaces.errors import InputError
from search_spaces.shapes import CIFAR_SHAPE


def latency(
    study: options.StudyName = None,
    archs: Annotated[
        options.Architectures, Help("A preset or JSON file, in place of a study.", metavar="ARCH", flag="--arch")
    ] = (),
    image_size: Annotated[int | None, Help(f"For --arch: pixels a side, by default {CIFAR_SHAPE.height}.")] = None,
    latency_device: options.TimingDevice = None,
    latency_batch: options.LatencyBatch = None,
    storage: options.Storage = None,
) -> None:
    """Time a study on this machine, which gives its report another axis. Or time architectures side by side."""
    if archs and (study is not None or storage is not None):
        raise InputError("Give --arch or a study, not both. To time one within a study, add it with search --pin.")
    if not archs and image_size is not None:
        raise InputError("--image-size goes with --arch. A study is timed at its own.")
    from nas.cli.results import show_latencies, show_timed_study
    from nas.workflows.latency import time_and_report, time_architectures

    if archs:
        size = CIFAR_SHAPE.height if image_size is None else image_size
        with showing_progress() as progress:
            latencies, setup = time_architectures(
                archs, image_size=size, latency_device=latency_device, latency_batch=latency_batch, progress=progress
            )
        return show_latencies(latencies, setup, size)
    with showing_progress() as progress:
        timed = time_and_report(study, latency_device, latency_batch, storage, progress)
    return show_timed_study(*timed)


if __name__ == "__main__":
    run(latency)
