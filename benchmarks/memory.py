"""A search's resident memory as its trials go by, with real but very short trainings. Linux only."""

import mmap
from pathlib import Path
from typing import Any

import typer

import nas


class MemoryLog(nas.Progress):
    def __init__(self, every: int) -> None:
        self._every, self._trials = every, 0

    def front(self, rows: list[dict[str, str]]) -> None:
        self._trials += 1
        if self._trials % self._every == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"{self._trials} trials: {pages * mmap.PAGESIZE / 2**20:,.0f} MiB", flush=True)


def main(trials: int = 500) -> None:
    """Leaves a study called memory, so run it in a scratch folder."""
    options: dict[str, Any] = {
        "space": "compact",
        "dataset": "digits",
        "epochs": 0.03,
        "latency_batch": 1,
        "sampler": "random",
    }
    nas.run_search(**options, study="memory", trials=trials, confirm=0, progress=MemoryLog(max(1, trials // 10)))


if __name__ == "__main__":
    typer.run(main)
