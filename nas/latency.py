"""The `latency` command."""

from typing import Annotated

from nas.cli.app import run
from nas.cli.display import showing_progress
from nas.workflows import options
from nas.workflows.calls import Help
from search_spaces.errors import InputError
from search_spaces.shapes import CIFAR_SHAPE, Shape


def latency(
    study: options.StudyName = None,
    again: options.Again = False,
    archs: Annotated[
        options.Architectures,
        Help(
            f"{options.ARCH_HELP}, in place of a study. With --study, your own models in it.",
            metavar="ARCH",
            flag="--arch",
        ),
    ] = (),
    image_size: Annotated[
        str | None, Help(f"For --arch: such as 64 or 32x64. By default {CIFAR_SHAPE.height}.", metavar="H[xW]")
    ] = None,
    channels: Annotated[int | None, Help("For --arch: 1 for grey, or 3 (the default).")] = None,
    runtime: options.Runtime = None,
    latency_device: options.TimingDevice = None,
    latency_threads: options.LatencyThreads = None,
    latency_batch: options.LatencyBatch = None,
    storage: options.Storage = None,
) -> None:
    """Time a study on this machine, which gives its report another axis. Or time architectures side by side."""
    if archs and (study is not None or storage is not None):
        from nas.workflows.latency import name_own_models

        name_own_models(archs)
        archs = ()
    if archs and again:
        raise InputError("--again goes with a study. Timings of --arch are never stored.")
    if not archs and (image_size, channels) != (None, None):
        flag = "--channels" if image_size is None else "--image-size"
        raise InputError(f"{flag} goes with --arch. A study is timed at its own.")
    from nas.cli.results import show_latencies, show_timed_study
    from nas.workflows.latency import time_and_report, time_architectures

    if archs:
        shape = Shape.of(CIFAR_SHAPE.height if image_size is None else image_size, 3 if channels is None else channels)
        with showing_progress() as progress:
            latencies, setup = time_architectures(
                archs,
                image_size=shape.image_size,
                channels=shape.channels,
                runtime=runtime,
                latency_device=latency_device,
                latency_threads=latency_threads,
                latency_batch=latency_batch,
                progress=progress,
            )
        return show_latencies(latencies, setup, shape)
    with showing_progress() as progress:
        timed = time_and_report(
            study, again, runtime, latency_device, latency_threads, latency_batch, storage, progress
        )
    return show_timed_study(*timed)


if __name__ == "__main__":
    run(latency)
