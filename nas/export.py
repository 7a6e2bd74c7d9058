"""The `export` command."""

import nas
from nas.cli.app import run
from nas.cli.display import say
from nas.workflows import options


def export(
    run_dir: options.RunDir,
    onnx: options.OnnxFile = None,
) -> None:
    """Write a run's model as one ONNX file, checked against PyTorch."""
    say(f"Wrote {nas.export_onnx(run_dir, onnx)}. ONNX Runtime gives the same logits as PyTorch.")


if __name__ == "__main__":
    run(export)
