"""The `export` command."""

from dataclasses import replace

from nas.cli.app import run
from nas.cli.display import showing_progress
from nas.workflows.calls import with_options_of
from nas.workflows.options import ExportRequest


@with_options_of(ExportRequest)
def export(request: ExportRequest) -> None:
    """Write a run's model as one ONNX file, checked against PyTorch."""
    from nas.workflows.exporting import export_run

    with showing_progress() as progress:
        export_run(replace(request, progress=progress))


if __name__ == "__main__":
    run(export)
