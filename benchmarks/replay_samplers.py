"""Replay searches on a grid that was trained at three rungs.

A search sees errors on the selecting split. Its front is scored on the top rung's errors on the confirming split.
"""

from statistics import median
from typing import Any, NamedTuple

import moocore
import numpy as np
import pandas as pd
import typer

from benchmarks.stubs import simulate, stub_ladder, stub_score, stub_settings
from benchmarks.train_grids import GRIDS, RUNGS, members
from nas.models.model import Model
from nas.stats.fronts import hypervolume, is_front
from nas.storage.studies.settings import Limits
from nas.timing.setup import Timing
from nas.training.evaluation import Outcome
from search_spaces.space import load_space

TRIALS = 40
COSTS, TOP = ["latency", "params"], len(RUNGS) - 1
SCORED = ["confirmed", *COSTS]
ALL_RUNGS = tuple(range(len(RUNGS)))


class Result(NamedTuple):
    seconds: float
    volume: float
    """As a share of what training the whole grid in full gives."""


class Grid:
    def __init__(self, name: str) -> None:
        self.space = load_space(GRIDS / name / "grid.toml")
        errors, latencies = (
            pd.read_csv(GRIDS / name / f"{part}.csv", dtype={"key": str}, index_col="key")
            for part in ("errors", "latencies")
        )
        costs = pd.DataFrame.from_dict({each.key: each.costs._asdict() for each in members(self.space)}, orient="index")
        self.table = errors.join(costs).assign(latency=latencies.ratio * latencies.reference_ms.median())
        self._reference = np.asarray(self.table[SCORED].max() * [1.02, 1.1, 1.1])
        self._whole = self._volume(self.table)

    def search(self, seed: int, trials: int, rungs: tuple[int, ...], **settings: Any) -> list[pd.DataFrame]:
        """The networks that it trains at each of the grid's rungs, through the same code as a real search."""

        def outcome_of(model: Model, rung: int) -> Outcome:
            return Outcome(score=stub_score(self.table[f"error{rungs[rung]}"][model.key]))

        def timing_of(model: Model) -> Timing:
            return Timing(ratio=self.table.latency[model.key], reference_ms=1)

        ladder = stub_ladder(*(RUNGS[rung] // RUNGS[0] for rung in rungs))
        study = simulate(stub_settings(self.space, seed=seed, **ladder, **settings), trials, outcome_of, timing_of)
        keys = {rung: [point.key for point in study.points_at(place)] for place, rung in enumerate(rungs)}
        return [self.table.loc[keys.get(rung, [])] for rung in ALL_RUNGS]

    def halve(self, seed: int, trials: int, factor: int) -> list[pd.DataFrame]:
        """Random search with successive halving, by Pareto rank and then by error."""
        trained = [self.table.sample(trials, random_state=seed)]
        for rung in ALL_RUNGS[:-1]:
            values = trained[-1][[f"error{rung}", *COSTS]].to_numpy()
            order = np.lexsort((values[:, 0], moocore.pareto_rank(values)))
            trained.append(trained[-1].iloc[order[: -(-len(order) // factor)]])
        return trained

    def result(self, searches: list[list[pd.DataFrame]]) -> Result:
        """The medians."""
        seconds = (sum(rows[f"seconds{rung}"].sum() for rung, rows in enumerate(each)) for each in searches)
        return Result(median(seconds), median(self._volume(each[TOP]) for each in searches) / self._whole)

    def oracle(self) -> list[Result]:
        """Knows every network's error at the top rung, and trains only those that add most to the front, in turn."""
        values, chosen = self.table[[f"error{TOP}", *COSTS]].to_numpy(), list[int]()
        left, results = [int(row) for row in np.flatnonzero(is_front(values))], []
        while left:
            chosen.append(max(left, key=lambda row: hypervolume(values[[*chosen, row]], self._reference)))
            left.remove(chosen[-1])
            rows = self.table.iloc[chosen]
            results.append(Result(rows[f"seconds{TOP}"].sum(), self._volume(rows) / self._whole))
        return results

    def _volume(self, rows: pd.DataFrame) -> float:
        front = rows[is_front(rows[[f"error{TOP}", *COSTS]].to_numpy())]
        return hypervolume(front[SCORED].to_numpy(), self._reference)


def seconds_to(results: list[Result], volume: float) -> float:
    """Between the two sizes of search that lie on either side of `volume`. Infinite if none reaches it."""
    volumes = np.maximum.accumulate([each.volume for each in results])
    return float(np.interp(volume, volumes, [each.seconds for each in results], right=np.inf))


def main(name: str, seeds: int = 10, gp_seeds: int = 3, max_macs: float = 5e6) -> None:
    grid = Grid(name)

    def show(name: str, searches: list[list[pd.DataFrame]]) -> Result:
        result = grid.result(searches)
        print(f"{name:<36}{result.seconds:8.0f} s{result.volume:8.3f}", flush=True)
        return result

    def replay(sampler: str, trials: int, rungs: tuple[int, ...]) -> Result:
        count = gp_seeds if sampler == "gp" else seeds
        searches = [grid.search(seed, trials, rungs, sampler=sampler) for seed in range(count)]
        return show(f"{sampler}, {trials} trials, {'ladder' if len(rungs) > 1 else 'all in full'}", searches)

    ladders = {trials: replay("front", trials, ALL_RUNGS) for trials in (20, 30, TRIALS, 60, 90)}
    full = replay("front", TRIALS, (TOP,))
    halvings = [
        [
            show(f"halving by {k}, {n} trials", [grid.halve(seed, n, k) for seed in range(seeds)])
            for n in (TRIALS, 60, 80, len(grid.table))
        ]
        for k in (2, 3, 4)
    ]
    best = max(
        (replay(name, TRIALS, (TOP,)) for name in ("random", "nsga2", "tpe", "gp")), key=lambda each: each.volume
    )
    ours, needed = ladders[TRIALS], seconds_to(list(ladders.values()), best.volume)
    print(
        f"The ladder: {ours.volume / full.volume:.1%} of the volume, for {ours.seconds / full.seconds:.2f} of the time."
    )
    print(f"To reach Optuna's best, {best.volume:.3f}: {needed:.0f} s, or {needed / best.seconds:.2f} of its training.")
    print(f"An oracle that knows every error needs {seconds_to(grid.oracle(), best.volume):.0f} s for it.")
    for volume in (ours.volume, best.volume):
        halving = min(seconds_to(results, volume) for results in halvings)
        print(f"For {volume:.3f}: halving {halving:.0f} s, ladder {seconds_to(list(ladders.values()), volume):.0f} s.")
    for sampler in ("front", "tpe"):
        searches = (
            grid.search(seed, 15, (TOP,), sampler=sampler, limits=Limits(macs=max_macs)) for seed in range(seeds)
        )
        error = np.mean([each[TOP][f"error{TOP}"].min() for each in searches])
        print(
            f"Under --max-macs {max_macs:,.0f}, the best of 15 trials of {sampler} has {error:.2f}% error on average."
        )


if __name__ == "__main__":
    typer.run(main)
