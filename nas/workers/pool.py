"""Several processes on one machine, each of which is replaced if it dies, and ends with its parent.

They are loky's, because those of multiprocessing import the main module, and would run a user's script again.
"""

import _thread
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from nas.system.errors import TrainingError
from nas.system.progress import Progress
from nas.system.signals import Stopped, stopping_on_signals

_POLL_SECONDS, _CLEAN_UP_SECONDS = 0.1, 5


class ParentProgress(Progress):
    """A child's progress, which its parent shows."""

    def __init__(self, parent: Connection) -> None:
        self._parent = parent

    def say(self, message: str) -> None:
        self._send("say", message)

    def advance(self, task: str, done: float, total: float) -> None:
        self._send("advance", task, done, total)

    def front(self, rows: list[dict[str, str]]) -> None:
        self._send("front", rows)

    def _send(self, *call: object) -> None:
        with suppress(OSError):  # The parent has gone, and this process is about to be stopped.
            self._parent.send(call)


def run_in_processes[T](
    works: Sequence[tuple[str, Callable[[ParentProgress], T]]],
    progress: Progress,
    *,
    max_starts: int,
) -> list[T]:
    """Each of `works` has a name and a process. The first error stops them all, and is raised with its traceback."""
    stopping, showing = threading.Event(), threading.Lock()

    def show(method: str, *arguments: object) -> None:
        with showing:
            getattr(progress, method)(*arguments)

    def supervise(name: str, work: Callable[[ParentProgress], T]) -> T:
        for _ in range(max_starts):
            try:
                return _run_process(work, show, stopping)
            except TerminatedWorkerError:
                if stopping.is_set():
                    raise
                show("say", f"A worker on {name} died. Starting another.")
        raise TrainingError(f"The workers on {name} keep dying, perhaps out of memory. Try fewer --workers.")

    with ThreadPoolExecutor(len(works)) as threads:
        try:
            done, _ = wait([threads.submit(supervise, *each) for each in works], return_when=FIRST_EXCEPTION)
            return [supervisor.result() for supervisor in done]
        finally:
            stopping.set()


def _run_process[T](
    work: Callable[[ParentProgress], T],
    show: Callable[..., None],
    stopping: threading.Event,
) -> T:
    ours, theirs = Pipe()
    with ours, theirs, ProcessPoolExecutor(1, initializer=_Child.start, initargs=(theirs,)) as executor:
        result = executor.submit(_Child.serve, work)
        while not (stopping.is_set() or (result.done() and not ours.poll())):
            if ours.poll(_POLL_SECONDS):
                show(*ours.recv())
        if stopping.is_set():
            with suppress(OSError):
                ours.send(None)
        return result.result()  # type: ignore[no-any-return]


class _Child:
    """What runs in a child. A pipe can only be handed over as the process starts, so it is kept here."""

    parent: Connection
    is_working = False

    @classmethod
    def start(cls, parent: Connection) -> None:
        cls.parent = parent
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to the parent too.
        threading.Thread(target=cls._stop_with_parent, daemon=True).start()

    @classmethod
    def serve[T](cls, work: Callable[[ParentProgress], T]) -> T:
        try:
            with stopping_on_signals():
                try:
                    cls.is_working = True
                    return work(ParentProgress(cls.parent))
                finally:
                    cls.is_working = False
        except Stopped as stopped:  # Its lease has been given back.
            os._exit(128 + stopped.number)

    @classmethod
    def _stop_with_parent(cls) -> None:
        with suppress(EOFError, OSError):
            cls.parent.recv()
        while cls.is_working:
            _thread.interrupt_main(signal.SIGTERM)
            time.sleep(_CLEAN_UP_SECONDS)
        os._exit(1)
