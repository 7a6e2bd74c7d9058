"""How much the default short training on a CPU can tell: its noise across seeds, and its bias against longer runs."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer

from benchmarks.tables import add_row, has_row
from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.storage.studies.settings import Budget
from nas.training.runner import Runner
from nas.training.training_queue import evaluate
from nas.workers.trial_data import TrialData
from nas.workflows.searching.budgets import CPU_IMAGES
from search_spaces.costs import count_costs
from search_spaces.presets import resolve_architecture
from search_spaces.space import load_space

TABLE = Path(__file__).with_suffix(".csv")
PINS = ("baseline-43", "shortnet1-43", "shortnet2-43")
PLAIN_MUON = {"initialisation": "he", "momentum": 0.9, "rate": 0.01, "fresh_statistics": 0}

app = typer.Typer()


@app.command()
def train(budget: str, data_dir: Path | None = None, seeds: int = 6, path: bool = False) -> None:
    """BUDGET is default, long (4 times as long) or plain (Muon from He's initialisation).

    Trains the pins, or with --path all eight wirings of the path of interpolations.
    """
    data = load_data(DataSource().changed(data_dir=data_dir))
    splits = data.search_splits()
    chosen = Budget.of(
        data.info,
        len(splits.fit),
        half_resolution=True,
        epochs=CPU_IMAGES * (4 if budget == "long" else 1) / len(splits.fit),
    )
    if budget == "plain":
        chosen = chosen.model_copy(update={"recipe": chosen.recipe.model_copy(update=PLAIN_MUON)})
    trials, runner = TrialData(data.info, splits, [chosen]), Runner(torch.device("cpu"))
    pins = {pin.twin_key: pin for pin in map(resolve_architecture, PINS)}
    on_path = [pins.get(each.twin_key) or resolve_architecture(each) for each, _ in load_space("connectivity").path()]
    for seed in range(seeds):
        for architecture in on_path if path else pins.values():
            row = {"budget": budget, "name": architecture.name, "seed": seed}
            evaluation = trials.evaluation(architecture, seed, "select")
            if not has_row(TABLE, **row) and (score := evaluate(runner, evaluation).outcome.score):
                add_row(TABLE, **row, params=count_costs(architecture).params, error=score.error, loss=score.loss)


@app.command()
def summarise() -> None:
    table = pd.read_csv(TABLE)
    for budget, rows in table[table.name.isin(PINS) & (table.budget != "long")].groupby("budget"):
        errors = rows.pivot(index="seed", columns="name", values="error").dropna()
        pooled = np.sqrt(np.mean([(errors[a] - errors[b]).var() for a, b in combinations(PINS, 2)]))
        means = ", ".join(f"{errors[pin].mean():.1f}" for pin in PINS)
        print(f"{budget}: over {len(errors)} seeds a difference varies by {pooled:.2f} points; mean errors {means}")
    if "long" not in set(table.budget):
        return
    first = table[table.seed == 0].set_index(["budget", "name"])
    short, long = first.loc["default"], first.loc["long"]
    guides = pd.DataFrame({"long": long.error, "error": short.error, "loss": short.loss, "parameters": -short.params})
    print(f"Rank correlation with the long runs' error, over {len(guides.dropna())} wirings:")
    print(guides.corr("spearman")["long"].iloc[1:].round(2).to_string())


if __name__ == "__main__":
    app()
