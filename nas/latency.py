"""The `latency` command."""

from dataclasses import dataclass, replace
from typing import Annotated

from nas.cli.app import run
from nas.cli.display import showing_progress
from nas.workflows.calls import Help, with_options_of
from nas.workflows.options import StudyTimingRequest
from search_spaces.errors import InputError
from search_spaces.shapes import CIFAR_SHAPE, Shape


@dataclass(frozen=True, kw_only=True)
class _Options(StudyTimingRequest):
    image_size: Annotated[
        str | None, Help(f"For --arch: such as 64 or 32x64. By default {CIFAR_SHAPE.height}.", metavar="H[xW]")
    ] = None
    channels: Annotated[int | None, Help("For --arch: 1 for grey, or 3 (the default).")] = None


@with_options_of(_Options)
def latency(request: _Options) -> None:
    """Time a study on this machine, which gives its report another axis. Or time architectures side by side."""
    if request.archs and request.study is None and request.storage is None:
        _time_architectures(request)
    else:
        _time_study(request)


def _time_study(request: _Options) -> None:
    if (request.image_size, request.channels) != (None, None):
        flag = "--channels" if request.image_size is None else "--image-size"
        raise InputError(f"{flag} goes with --arch. A study is timed at its own.")
    from nas.cli.results import show_timed_study
    from nas.workflows.latency import time_and_report

    with showing_progress() as progress:
        timed = time_and_report(replace(request, progress=progress))
    show_timed_study(*timed)


def _time_architectures(request: _Options) -> None:
    if request.again:
        raise InputError("--again goes with a study. Timings of --arch are never stored.")
    from nas.cli.results import show_latencies
    from nas.workflows.latency import time_side_by_side

    size = CIFAR_SHAPE.height if request.image_size is None else request.image_size
    shape = Shape.of(size, CIFAR_SHAPE.channels if request.channels is None else request.channels)
    with showing_progress() as progress:
        latencies, setup = time_side_by_side(replace(request, progress=progress), request.archs, shape)
    show_latencies(latencies, setup, shape)


if __name__ == "__main__":
    run(latency)
