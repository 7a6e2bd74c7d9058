"""Writing a run's model as an ONNX file, and measuring what int8 does to it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nas.data.catalog import BUILT_IN
from nas.data.description import DataSource
from nas.data.images import Images
from nas.data.loading import load_data
from nas.deploy.onnx_export import to_int8, to_onnx
from nas.deploy.sessions import run_on
from nas.models.model import Model
from nas.stats.scores import image_weights
from nas.storage.runs.folder import open_run
from nas.storage.runs.result import RunResult
from nas.system.errors import out_of_memory_as_training_error
from nas.system.files import write_whole
from nas.system.progress import Progress
from nas.system.wording import counted, milliseconds
from nas.timing.disturbance import DisturbedError, when_calm
from nas.timing.runtimes.choice import choose_runtime
from nas.timing.runtimes.onnx_runtime import ExportedModel
from nas.timing.setup import choose_batch
from nas.timing.timer import Timer
from nas.workflows import options
from nas.workflows.calls import with_options_of
from search_spaces.errors import InputError

CALIBRATION_IMAGES = 512


@dataclass(frozen=True)
class _RunImages:
    training: Images
    held_out: Images
    held_out_name: str


def export_run(request: options.ExportRequest) -> Path:
    """Write a run's model as one ONNX file, once ONNX Runtime has agreed with PyTorch on it."""
    progress = request.progress
    path = Path(request.onnx or Path(request.run_dir, "model-int8.onnx" if request.int8 else "model.onnx")).expanduser()
    if path.is_dir() or (path.exists() and path.suffix.lower() != ".onnx"):
        raise InputError(f"{path} exists, and is not an .onnx file. Give --onnx another name.")
    for name in ("dataset", "data_dir", "labels", "groups", "latency_batch", "latency_threads"):
        if getattr(request, name) is not None and not request.int8:
            raise InputError(f"--{name.replace('_', '-')} goes with --int8. A float32 file needs no data or timing.")
    result, model, classifier = open_run(request.run_dir, request.arch)
    content = to_onnx(classifier, model.plan)
    if not request.int8:
        write_whole(path, content)
        progress.say(f"Wrote {path}. ONNX Runtime gives the same logits as PyTorch.")
        return path

    runtime = choose_runtime("onnx", threads=request.latency_threads, stored=result.latency_setup)
    batch = choose_batch(request.latency_batch, result.latency_setup)
    timer, images = Timer(runtime, batch, model.shape, progress, to_fit=[model]), _images_of(result, request)
    # Images are in order of class, so an even stride draws on all classes.
    calibration = images.training[:: 1 + (len(images.training) - 1) // CALIBRATION_IMAGES].pixels
    write_whole(path, quantised := to_int8(content, classifier, calibration))
    progress.say(f"Wrote {path}, calibrated on {counted(len(calibration), 'training image')}.")
    progress.say(
        f"Size: {len(quantised) / 1000:,.0f} kB, against {len(content) / 1000:,.0f} kB in float32 "
        f"({len(quantised) / len(content):.2f} times the size)."
    )
    progress.say(_compare_errors(quantised, content, images, result))
    progress.say(_compare_latencies(quantised, content, model, timer, progress))
    return path


export_onnx = with_options_of(options.ExportRequest)(export_run)


def _images_of(result: RunResult, request: options.ExportRequest) -> _RunImages:
    """Those that the run trained on and was scored on. No others are known to be held out."""
    info = result.data
    if not result.source and request.dataset is None and (info.balanced or info.name not in BUILT_IN):
        raise InputError(f"--int8 needs the run's images, and it does not say where {info.name} is. Give --dataset.")
    source = (result.source or DataSource(dataset=info.name)).changed(
        request.dataset, request.data_dir, info.image_size, None, request.labels, request.groups, info.channels
    )
    data = load_data(source, request.progress)
    if data.info.fingerprint == info.fingerprint:
        if result.split == "validation":
            fit, held_back = data.validation_split()
            if held_back.fingerprint() == result.scored_on:
                return _RunImages(fit, held_back, "validation")
        if (test := data.read_test().images).fingerprint() == result.scored_on:
            return _RunImages(data.all_training_images(), test, result.split)
    raise InputError(
        f"These are not the images of the run ({info.change_to(data.info)}), so none is known to be held out. "
        "Name its own with --dataset, --data-dir, --labels or --groups."
    )


def _compare_errors(quantised: bytes, plain: bytes, images: _RunImages, result: RunResult) -> str:
    held_out = images.held_out
    weights = image_weights(held_out.counts(len(result.data.classes)), result.data.balanced)
    answers = [run_on(content, held_out.pixels).argmax(1) for content in (quantised, plain)]
    error, usual = (100 * float(weights @ (each != held_out.labels)) for each in answers)
    return (
        f"Error on {counted(len(held_out), f'{images.held_out_name} image')}: {error:.2f}%, against {usual:.2f}% in "
        f"float32 ({error - usual:+.2f} points). The two files disagree on {np.not_equal(*answers).sum():,}."
    )


def _compare_latencies(quantised: bytes, plain: bytes, model: Model, timer: Timer, progress: Progress) -> str:
    files = [ExportedModel(model, content) for content in (quantised, plain)]
    try:
        with out_of_memory_as_training_error():
            ms, usual = (timing.ms for timing in when_calm(lambda: timer.time_together(files), progress))
    except DisturbedError:
        return "Latency: not timed, as the machine stayed busy. The file is whole."
    return (
        f"Latency on {timer.setup.label}: {milliseconds(ms)} ms, against {milliseconds(usual)} ms in float32 "
        f"({usual / ms:.2f} times as fast)."
    ) + " It is no faster here, so keep to the float32 file." * (ms >= usual)
