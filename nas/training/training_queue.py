"""Several evaluations at once on one device, stepped in turn by one thread.

A small network's kernels leave most of a GPU idle, and those of other networks fill it.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from nas.system.device_lock import sharing_device
from nas.system.devices import free_bytes_on, synchronise
from nas.system.errors import OutOfMemoryError, TrainingError, out_of_memory_as_training_error
from nas.system.progress import SILENT, Progress
from nas.training.evaluation import Evaluation, Outcome
from nas.training.runner import Checkpoints, Evaluated, Runner, Training

_SLICE_SECONDS = 0.5
_POLL_SECONDS = 1e-4
_HEADROOM = 2
"""Leaves as much memory again for a timing, and for other processes."""


@dataclass(eq=False)
class _Entry:
    evaluation: Evaluation
    label: str
    on_end: Callable[[Evaluated], None]
    checkpoints: Checkpoints | None
    most_at_once: float = math.inf
    """Lowered each time that it runs out of memory beside others."""
    slot: int = 0
    has_shared: bool = False


class TrainingQueue:
    """The device works only during `advance`. Between calls it is idle and unlocked, so that it can be timed."""

    def __init__(
        self, runner: Runner, progress: Progress = SILENT, between_slices: Callable[[], None] = lambda: None
    ) -> None:
        self._runner, self._progress, self._between_slices = runner, progress, between_slices
        self._waiting, self._running = deque[_Entry](), dict[_Entry, Training]()
        self._ended = deque[tuple[_Entry, Evaluated]]()

    def __len__(self) -> int:
        return len(self._waiting) + len(self._running)

    @property
    def has_room(self) -> bool:
        return len(self) < self._most_at_once(*self._waiting)

    def _most_at_once(self, *joining: _Entry) -> float:
        return min([self._runner.at_once, *(each.most_at_once for each in (*joining, *self._running))])

    def submit(
        self,
        evaluation: Evaluation,
        label: str,
        on_end: Callable[[Evaluated], None],
        checkpoints: Checkpoints | None = None,
    ) -> None:
        """Running out of memory alone and diverging end it as a failure. Any other error passes through `advance`."""
        self._waiting.append(_Entry(evaluation, label, on_end, checkpoints))

    def advance(self) -> None:
        """Train until at least one evaluation has ended, and tell those who submitted them."""
        with sharing_device(self._runner.device) as pause_for_timing:
            while len(self) and not self._ended:
                self._admit()
                self._train_slice()
                self._between_slices()
                pause_for_timing()
                for entry in [entry for entry, training in self._running.items() if not training.steps_left]:
                    with self._handling_failure(entry):
                        self._ended.append((entry, self._running[entry].finish(pause_for_timing)))
                        del self._running[entry]
        while self._ended:
            entry, evaluated = self._ended.popleft()
            entry.on_end(evaluated)

    def drain(self) -> None:
        while len(self):
            self.advance()

    def with_memory_for[T](self, work: Callable[[], T]) -> T:
        """Other work on the device. If it runs out of memory, the trainings end first and it has another try."""
        try:
            with out_of_memory_as_training_error():
                return work()
        except OutOfMemoryError:
            if not self._running:
                raise
        self.drain()
        return self.with_memory_for(work)

    def _admit(self) -> None:
        promised = 0  # A training takes most of its memory only in its first steps.
        while self._waiting:
            entry = self._waiting[0]
            promised += _bytes_needed(entry.evaluation)
            if self._running and not self._can_share(entry, _HEADROOM * promised):
                return
            self._waiting.popleft()
            entry.slot = next(slot for slot in count() if all(slot != other.slot for other in self._running))
            entry.has_shared = bool(self._running)
            for other in self._running:
                other.has_shared = True
            with self._handling_failure(entry):
                self._running[entry] = self._runner.start(entry.evaluation, entry.slot, entry.checkpoints)

    def _can_share(self, entry: _Entry, wanted: int) -> bool:
        return len(self._running) < self._most_at_once(entry) and free_bytes_on(self._runner.device, wanted) >= wanted

    def _train_slice(self) -> None:
        """Ends early with the first training that does, so that its place is soon filled."""
        start, members = time.perf_counter(), len(self._running)
        while members and len(self._running) == members and all(each.steps_left for each in self._running.values()):
            if not sum(map(self._offer_step, list(self._running))):
                time.sleep(_POLL_SECONDS)
            if time.perf_counter() - start >= _SLICE_SECONDS:
                break
        synchronise(self._runner.device)
        seconds = time.perf_counter() - start
        for entry in list(self._running):
            with self._handling_failure(entry):
                self._running[entry].end_slice(seconds / members)
                steps = entry.evaluation.steps
                self._progress.advance(entry.label, steps - self._running[entry].steps_left, steps)
                self._running[entry].save_if_due()

    def _offer_step(self, entry: _Entry) -> bool:
        with self._handling_failure(entry):
            return self._running[entry].offer_step()
        return True

    @contextmanager
    def _handling_failure(self, entry: _Entry) -> Iterator[None]:
        try:
            with out_of_memory_as_training_error():
                yield
        except TrainingError as error:
            synchronise(self._runner.device)  # Its memory is about to go to others.
            self._running.pop(entry, None)
            if isinstance(error, OutOfMemoryError) and entry.has_shared:
                entry.most_at_once = max(1, len(self._running))
                self._waiting.appendleft(entry)
                self._progress.say(f"{entry.label} ran out of memory, and starts again beside fewer others.")
            else:
                self._ended.append((entry, Evaluated(Outcome(failure=str(error)))))


def evaluate(runner: Runner, evaluation: Evaluation) -> Evaluated:
    """One evaluation alone."""
    queue, ended = TrainingQueue(runner), list[Evaluated]()
    queue.submit(evaluation, evaluation.model.name, ended.append)
    queue.drain()
    return ended[0]


def _bytes_needed(evaluation: Evaluation) -> int:
    """Roughly: activations with their gradients, and weights with all that the optimisers keep."""
    costs = evaluation.model.costs
    return 2 * evaluation.recipe.batch * costs.activation_bytes + 32 * costs.params
