"""Replay the samplers on a trained grid. Each sees the first seed's errors; its front is scored on the second's."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from numpy.typing import NDArray

from benchmarks.stubs import stub_score, stub_settings
from benchmarks.train_grids import GRIDS, members
from nas.sampling.proposals import Proposer
from nas.stats.fronts import hypervolume, is_front
from nas.storage.studies.location import Location
from nas.storage.studies.records import Record, TimingRecord, Trial
from nas.storage.studies.snapshot import Study
from nas.timing.setup import Timing
from nas.training.evaluation import Outcome
from search_spaces.space import Space, load_space

TRIALS = 40
OTHERS = ("tpe", "nsga2", "gp", "random", "cheap random")
SEEN, SCORED = ["first_error", "latency", "params"], ["second_error", "latency", "params"]
Curve = list[tuple[float, float]]


def read_grid(grid: str, space: Space) -> pd.DataFrame:
    errors, latencies = (
        pd.read_csv(GRIDS / f"{grid}-{name}.csv", dtype={"key": str}, index_col="key")
        for name in ("errors", "latencies")
    )
    costs = pd.DataFrame.from_dict({each.key: each.costs._asdict() for each in members(space)}, orient="index")
    return errors.join(costs).assign(latency=latencies.ratio * latencies.reference_ms.median())


def choices(sampler: str, seed: int, space: Space, table: pd.DataFrame) -> Iterator[str]:
    """The keys that a sampler trains, in order, through the same code as in a search."""
    if sampler == "cheap random":
        yield from table.index[np.argsort(np.random.default_rng(seed).exponential(size=len(table)) * table.macs)]
        return
    settings = stub_settings(space, sampler=sampler, seed=seed)
    proposer = Proposer(settings)
    trials: list[Trial] = []
    records: list[Record] = []
    while len(trials) < len(table):
        trial = proposer.propose(Study(Location("replay"), settings, trials, records), settings.setup)
        key = trial.candidate.key
        error, seconds, latency = (table[column][key] for column in ("first_error", "seconds", "latency"))
        outcome = Outcome(score=stub_score(error), train_seconds=seconds)
        trials.append(Trial(trial.number, "complete", trial.candidate, outcome, trial.params, trial.sampler_notes))
        records.append(TimingRecord(key=key, setup=settings.setup, timing=Timing(ratio=latency, reference_ms=1)))
        yield key


def reference_point(table: pd.DataFrame) -> NDArray[np.float64]:
    """The grid's worst in each objective, and a bit."""
    return np.asarray(table[SCORED].max() * [1.02, 1.1, 1.1])


def oracle(table: pd.DataFrame) -> Iterator[str]:
    """A yardstick, not a sampler: it knows every first-seed error, and takes the most hypervolume per second."""
    values, reference, chosen = table[SEEN].to_numpy(), reference_point(table), list[int]()
    while left := [row for row in range(len(table)) if row not in chosen]:
        volumes = np.array([hypervolume(values[[*chosen, row]], reference) for row in left])
        gains = (volumes - hypervolume(values[chosen], reference)) / table.seconds.to_numpy()[left]
        chosen.append(left[int(np.argmax(gains))])
        yield table.index[chosen[-1]]


def progress(keys: Iterator[str], table: pd.DataFrame) -> Iterator[tuple[float, float]]:
    """Seconds of training and hypervolume after each trial."""
    reference, trained = reference_point(table), []
    for key in keys:
        trained.append(key)
        rows = table.loc[trained]
        front = rows[is_front(rows[SEEN].to_numpy())]
        yield rows.seconds.sum(), hypervolume(front[SCORED].to_numpy(), reference)


def seconds_to(curve: Curve, target: float) -> float:
    return next((seconds for seconds, volume in curve if volume >= target), np.inf)


def main(
    grid: str, seeds: int = 20, gp_seeds: int = 5, skip: Annotated[list[str] | None, typer.Option()] = None
) -> None:
    space = load_space(GRIDS / f"{grid}.toml")
    table = read_grid(grid, space)
    curves = {
        sampler: [
            list(islice(progress(choices(sampler, seed, space, table), table), TRIALS))
            for seed in range(gp_seeds if sampler == "gp" else seeds)
        ]
        for sampler in OTHERS
        if sampler not in (skip or ())
    }
    ends = {sampler: np.median([curve[-1] for curve in runs], axis=0) for sampler, runs in curves.items()}
    best = max(ends, key=lambda sampler: ends[sampler][1])
    budget, target = ends[best]
    curves["oracle"] = [list(progress(oracle(table), table))]
    ours = (progress(choices("front", seed, space, table), table) for seed in range(seeds))
    curves["front"] = [[*islice(run, TRIALS), *takewhile(lambda point: point[0] <= budget, run)] for run in ours]

    *_, (_, whole) = progress(iter(table.index), table)
    print(f"{len(table)} networks. Hypervolumes are shares of that of training them all. Medians over seeds.")
    print(f"{'sampler':<14}{'hypervolume at 40':>19}{'seconds at 40':>15}{'seconds to target':>19}{'at half time':>14}")
    for sampler, runs in curves.items():
        seconds, volume = np.median([curve[TRIALS - 1] for curve in runs], axis=0)
        reached = np.median([seconds_to(curve, target) for curve in runs])
        halfway = np.median([[v for s, v in curve if s <= budget / 2][-1] for curve in runs])
        print(f"{sampler:<14}{volume / whole:>19.3f}{seconds:>15.1f}{reached:>19.1f}{halfway / whole:>14.3f}")
    print(
        f"The target is {best}'s {target / whole:.3f}. front needs {reached / budget:.2f} of its {budget:.1f} seconds."
    )


if __name__ == "__main__":
    typer.run(main)
