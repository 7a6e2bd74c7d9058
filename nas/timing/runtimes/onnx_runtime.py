"""ONNX Runtime on the CPU, running the file that `export` would write: in float32, or quantised."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from nas.deploy.onnx_graph import INPUT, Floats, untrained_weights, write_graph
from nas.deploy.quantisation import quantise
from nas.deploy.sessions import open_session
from nas.models.model import Model
from nas.system.cpu import cpu_name
from nas.system.device_lock import CPU, timing_alone
from nas.system.memory import free_bytes
from nas.system.progress import Progress
from nas.timing.runtimes.runtime import Runtime, Stopwatch
from nas.timing.setup import Setup

if TYPE_CHECKING:
    import onnx
    from torch import nn

_SPIN_SECONDS = 0.003
"""By default a session's idle threads spin for some 50 ms, and so would disturb the session that is timed next."""


class ExportedModel(Model):
    """A model that is timed as this very file."""

    def __init__(self, model: Model, content: bytes) -> None:
        self.name, self.key, self.shape, self.num_classes = model.name, model.key, model.shape, model.num_classes
        self.costs, self.plan, self.content, self._model = model.costs, model.plan, content, model

    def build(self, dropout: float = 0) -> nn.Module:
        return self._model.build(dropout)


class OnnxRuntime(Runtime):
    device, keeps_activations = CPU, True

    def __init__(self, threads: int, *, int8: bool = False) -> None:
        self._threads, self._int8 = threads, int8
        self.weight_copies = 7 if int8 else 4
        self._inputs = WeakValueDictionary[tuple[int, ...], Floats]()

    def setup(self, batch: int) -> Setup:
        runtime = "onnx-int8" if self._int8 else "onnx"
        fields = {"hardware": cpu_name(), "runtime": runtime, "threads": self._threads, "batch": batch}
        return Setup.parse(fields, "--latency-batch")

    @contextmanager
    def exclusive(self, progress: Progress) -> Iterator[None]:
        with timing_alone(CPU, progress):
            yield

    def stopwatch(self, model: Model, batch: int) -> Stopwatch:
        session = open_session(self._file(model), self._threads, _SPIN_SECONDS)
        inputs = {INPUT: self._images(batch, *model.shape)}

        def seconds(calls: int) -> float:
            start = time.perf_counter()
            for _ in range(calls):
                session.run(None, inputs)
            return (time.perf_counter() - start) / calls

        return seconds

    def free_bytes(self, wanted: int) -> int:
        return free_bytes(wanted)

    def _file(self, model: Model) -> bytes:
        if isinstance(model, ExportedModel):
            return model.content
        graph = write_graph(model.plan, untrained_weights()) if model.plan else _traced(model)
        if self._int8:
            graph = quantise(graph, [self._images(1, *model.shape)])
        return bytes(graph.SerializeToString())

    def _images(self, *size: int) -> Floats:
        """One batch for all the models that are ready at once."""
        if (images := self._inputs.get(size)) is None:
            images = self._inputs[size] = np.random.default_rng(0).random(size, np.float32)
        return images


@lru_cache(maxsize=8)
def _traced(model: Model) -> onnx.ModelProto:
    """Kept, as tracing takes seconds."""
    from nas.deploy.onnx_tracing import trace_graph

    return trace_graph(model.untrained(), model.shape, model.name)
