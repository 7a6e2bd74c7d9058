"""Completing runs: several at once where the device gains by it, and shared out with other processes."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from filelock import Timeout

from nas.storage.runs.result import RunResult
from nas.system.errors import TrainingError
from nas.system.progress import Progress
from nas.training.runner import Runner
from nas.training.training_queue import TrainingQueue
from nas.workflows.retraining.latencies import RunLatencies
from nas.workflows.retraining.run import Run


def complete_runs(
    runs: Sequence[Run],
    runner: Runner,
    latencies: RunLatencies,
    progress: Progress,
    on_end: Callable[[Run, RunResult | TrainingError], None],
) -> None:
    """Each run's folder is locked until it ends. Those that another process has come last."""
    queue, taken = TrainingQueue(runner, progress), []
    with ExitStack() as locks:

        def begin(run: Run, *, blocking: bool) -> None:
            held = locks.enter_context(ExitStack())
            held.enter_context(run.folder.lock().acquire(blocking=blocking))

            def end(result: RunResult | TrainingError) -> None:
                with held:
                    on_end(run, result)

            run.submit(queue, latencies, progress, end)

        for run in runs:
            while not queue.has_room:
                queue.advance()
            try:
                begin(run, blocking=False)
            except Timeout:
                taken.append(run)
        for run in taken:
            queue.drain()  # To wait while holding a folder could block the process that this one waits for.
            progress.say(f"Waiting for the other process that took {run.folder.path}.")
            begin(run, blocking=True)
        queue.drain()
