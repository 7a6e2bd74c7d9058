"""The share of a command's time that goes into training steps and their evaluation.

Its arguments are those of `nas`, such as `search --space connectivity`. It can't see into further workers.
"""

import time
from unittest.mock import patch


def main() -> None:
    start, useful = time.perf_counter(), 0.0
    from nas.__main__ import main as nas_main  # Importing torch is a part of the command's time.
    from nas.training.training_queue import TrainingQueue

    advance = TrainingQueue.advance

    def timed(queue: TrainingQueue) -> None:
        nonlocal useful
        begun = time.perf_counter()
        advance(queue)
        useful += time.perf_counter() - begun

    try:
        with patch.object(TrainingQueue, "advance", timed):
            nas_main()
    finally:
        whole = time.perf_counter() - start
        print(f"{useful:,.0f} s of {whole:,.0f} s went into training and scoring: {useful / whole:.1%}")


if __name__ == "__main__":
    main()
