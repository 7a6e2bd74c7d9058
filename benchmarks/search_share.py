"""The share of a command's time that goes into training steps and their evaluation.

Its arguments are those of `nas`, such as `search --space connectivity`. It can't see into further workers.
"""

import time
from typing import Any
from unittest.mock import patch


def main() -> None:
    start, useful = time.perf_counter(), 0.0
    from nas.__main__ import main as nas_main  # Importing torch is a part of the command's time.
    from nas.training.runner import Runner

    train_and_score = Runner.train_and_score

    def timed(*arguments: Any) -> Any:
        nonlocal useful
        begun = time.perf_counter()
        score = train_and_score(*arguments)
        useful += time.perf_counter() - begun
        return score

    try:
        with patch.object(Runner, "train_and_score", timed):
            nas_main()
    finally:
        whole = time.perf_counter() - start
        print(f"{useful:,.0f} s of {whole:,.0f} s went into training and scoring: {useful / whole:.1%}")


if __name__ == "__main__":
    main()
