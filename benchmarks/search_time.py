"""How long a default search takes, from one whose trainings are all cut to a share of their steps.

Everything else is as in the whole search: the batches, set-up, timing, scoring and the sampler.
"""

import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import typer

import nas
from nas.training.recipes import Recipe, count_steps
from nas.training.trainer import EAGER_STEPS, Trainer


def main(data_dir: Path | None = None, device: str | None = None, share: float = 0.1, trials: int = 50) -> None:
    step, warming_up = Trainer.step, list[float]()

    def fewer_steps(recipe: Recipe, images: int) -> int:
        return max(EAGER_STEPS + 2, round(share * count_steps(recipe, images)))

    def timed_step(trainer: Trainer) -> None:
        start = time.perf_counter()
        step(trainer)
        if trainer.done <= EAGER_STEPS + 1:
            warming_up.append(time.perf_counter() - start)

    folder, start = data_dir and data_dir.resolve(), time.perf_counter()
    with (
        TemporaryDirectory() as scratch,
        chdir(scratch),
        patch("nas.training.evaluation.count_steps", fewer_steps),
        patch.object(Trainer, "step", timed_step),
    ):
        study = nas.run_search(data_dir=folder, device=device, trials=trials).study
    whole = time.perf_counter() - start
    outcomes = [trial.outcome for trial in study.trials if trial.outcome]
    outcomes += [record.outcome for record in study.promotions.values()]
    outcomes += [record.outcome for record in study.confirmations]
    stepping = max(0, sum(outcome.train_seconds for outcome in outcomes) - sum(warming_up))
    paths = sorted({path for outcome in outcomes for path in outcome.fast_paths})
    print(f"{len(outcomes)} trainings, {sum(not outcome.score for outcome in outcomes)} failed, on: {', '.join(paths)}")
    print(f"At {share:.0%} of their steps the search took {whole:.0f} s, and {stepping:.0f} s of that grow with them.")
    print(f"So the whole search should take {(whole + stepping * (1 / share - 1)) / 60:.1f} minutes.")


if __name__ == "__main__":
    typer.run(main)
