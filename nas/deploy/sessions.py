"""Running an ONNX file on the CPU, with ONNX Runtime's defaults as a user's program has them."""

from collections.abc import Iterator

import numpy as np
import onnxruntime

from nas.data.images import Pixels
from nas.deploy.onnx_graph import INPUT, Floats

_BATCH_PIXELS = 2**15


def open_session(content: bytes, threads: int = 0, spin_seconds: float | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if spin_seconds is not None:
        options.add_session_config_entry("session.intra_op.spin_duration_us", str(round(1e6 * spin_seconds)))
    options.log_severity_level = 4  # It would print each error as well as raise it.
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def input_batches(pixels: Pixels) -> Iterator[Floats]:
    """N×H×W×C bytes as a file's input, a few at a time."""
    step = max(1, _BATCH_PIXELS // pixels[0, ..., 0].size)
    for start in range(0, len(pixels), step):
        yield np.ascontiguousarray(pixels[start : start + step].transpose(0, 3, 1, 2), np.float32) / np.float32(255)


def run_on(content: bytes, pixels: Pixels, threads: int = 0) -> Floats:
    """The logits of each image."""
    session = open_session(content, threads)
    return np.concatenate([session.run(None, {INPUT: batch})[0] for batch in input_batches(pixels)])
