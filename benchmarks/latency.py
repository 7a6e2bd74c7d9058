"""How right our latencies are: against a user's own script, and on a busy machine. And how soon a timing can start."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from statistics import median

import numpy as np
import typer

import nas
from nas.deploy.onnx_export import to_int8, to_onnx
from nas.models.classifier import Classifier
from nas.models.model import PlannedModel
from nas.system.cpu import default_threads
from nas.system.devices import using_threads
from nas.timing.runtimes.choice import choose_runtime
from search_spaces.presets import PRESETS, resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE
from search_spaces.space import BUILT_IN_SPACES, load_space

app = typer.Typer()

_USERS_SCRIPT = """
import statistics, sys, time
import numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[3])
session = onnxruntime.InferenceSession(sys.argv[1], options)
images, times = np.random.rand(int(sys.argv[2]), 3, 32, 32).astype(np.float32), []
while len(times) < 6 or sum(times) < 1:
    start = time.perf_counter()
    session.run(None, {"images": images})
    times.append(time.perf_counter() - start)
print(1000 * statistics.median(times[len(times) // 3 :]))
"""


@app.command()
def script(scratch: Path, presets: str = "", batch: int = 1, threads: int = 0, int8: bool = False) -> None:
    """Each preset's latency, and what a user's script measures on its exported file."""
    threads, path = threads or default_threads(), scratch / "model.onnx"
    pixels = np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype=np.uint8)
    scratch.mkdir(parents=True, exist_ok=True)
    for name in presets.split(",") if presets else PRESETS:
        model = PlannedModel(resolve_architecture(name), CIFAR_SHAPE, 10)
        content = to_onnx(classifier := Classifier(model.build(), "0123456789", CIFAR_SHAPE).eval(), model.plan)
        path.write_bytes(to_int8(content, classifier, pixels) if int8 else content)
        theirs = float(subprocess.check_output([sys.executable, "-c", _USERS_SCRIPT, path, str(batch), str(threads)]))
        runtime = "onnx-int8" if int8 else "onnx"
        ours = nas.time_architectures([name], runtime=runtime, latency_threads=threads, latency_batch=batch)[0][name]
        print(f"{name:20} ours {ours:9.3f} ms, theirs {theirs:9.3f} ms: {ours / theirs - 1:+.1%}", flush=True)


@app.command()
def ready(runtime: str = "onnx", candidates: int = 20) -> None:
    """From an architecture to something that can be timed, for random candidates of each space and for the presets."""
    chosen, random = choose_runtime(runtime, "cpu"), Random(0)
    spaces = {name: load_space(name) for name in BUILT_IN_SPACES}
    groups = {name: [space.build(space.draw(random)) for _ in range(candidates)] for name, space in spaces.items()}
    for name, architectures in (groups | {"presets": list(map(resolve_architecture, PRESETS))}).items():
        seconds = []
        for architecture in architectures:
            start = time.perf_counter()
            chosen.stopwatch(PlannedModel(architecture, CIFAR_SHAPE, 10), 1)
            seconds.append(time.perf_counter() - start)
        slow = sum(each > 0.3 for each in seconds)
        print(
            f"{name:20} median {median(seconds):.3f} s, most {max(seconds):.3f} s; {slow} of {len(seconds)} over 0.3 s"
        )


@app.command()
def busy(study: str = "busy", trials: int = 24, max_latency: float = 0.2, threads: int = 0, processes: int = 3) -> None:
    """A search on digits with busy processes during the first half of its trials, against timings taken afterwards."""
    # Beside busy processes, a training on several threads hardly moves.
    with ExitStack() as load, using_threads(1):

        class Listener(nas.Progress):
            def advance(self, task: str, done: float, total: float) -> None:
                if task == "Trials" and done >= total / 2:
                    load.close()

        load.enter_context(_busy_processes(processes))
        options = {"space": "compact", "dataset": "digits", "image_size": 32, "epochs": 0.2, "confirm": 0}
        searched = nas.run_search(
            **options,  # type: ignore[arg-type]
            study=study,
            trials=trials,
            no_pins=True,
            max_macs="30M",
            max_latency=max_latency,
            latency_batch=1,
            latency_threads=threads or None,
            progress=Listener(),
        ).study
    stored, idle = (each.latencies[searched.setup] for each in (searched, nas.time_study(study, again=True)[0]))
    gaps = [abs(stored[key] / idle[key] - 1) for key in stored]
    print(f"{len(gaps)} latencies are off by {median(gaps):.1%} in the median, and by {max(gaps):.1%} at most.")
    print(f"Trials without one: {sum(point.latency is None for point in searched.points)} of {len(searched.points)}.")
    within = sum(idle[trial.candidate.key] <= max_latency for trial in searched.rejected)
    print(f"Rejected, though within the limit when idle: {within} of {len(searched.rejected)}.")


@contextmanager
def _busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


if __name__ == "__main__":
    app()
