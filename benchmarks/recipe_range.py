"""The recipe `fast`, untuned, on every kind of layer, dense and sparse, beside the paper's recipe at equal length."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from typing import get_args

import pandas as pd
import typer

import nas
from search_spaces.architecture import Architecture, Block, Stem
from search_spaces.layers import LayerKind
from search_spaces.wiring import FAMILIES, wire


def network(layer: LayerKind, family: str) -> Architecture:
    blocks = (Block(sources=wire(FAMILIES[family], 4), growth=growth, transition=2 * growth) for growth in (12, 24, 32))
    stem = Stem(channels=24, kernel=4, stride=2)
    return Architecture(name=f"{layer} {family}", layer=layer, stem=stem, blocks=tuple(blocks))


def main(dataset: str, data_dir: Path | None = None, epochs: float = 3) -> None:
    archs = [network(*kind) for kind in product(get_args(LayerKind), ("dense", "chain"))]
    retrain = partial(nas.run_retrain, archs=archs, dataset=dataset, data_dir=data_dir, epochs=epochs, latency_batch=1)
    errors = {}
    for recipe in ("fast", "shortnet"):
        with tempfile.TemporaryDirectory() as out:
            runs = retrain(recipe=recipe, validate=True, out=out).runs.values()
        errors[recipe] = {run.name: run.val_error for run in runs}
    print(f"Validation errors after {epochs:g} epochs on {next(iter(runs)).data.label}")
    print(pd.DataFrame(errors).round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
