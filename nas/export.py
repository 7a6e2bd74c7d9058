"""The `export` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import nas
from nas.cli import options
from nas.cli.app import run
from nas.cli.display import say


def export(
    run_dir: options.RunDir,
    onnx: Annotated[Path | None, Option(metavar="FILE", help="By default model.onnx in the run's folder.")] = None,
) -> None:
    """Write a run's model as one ONNX file, checked against PyTorch."""
    say(f"Wrote {nas.export_onnx(run_dir, onnx)}. ONNX Runtime gives the same logits as PyTorch.")


if __name__ == "__main__":
    run(export)
