"""The `check` command."""

import json
from typing import Annotated

import nas
from nas.cli.app import run
from nas.cli.display import showing_progress
from nas.system.progress import SILENT
from nas.workflows import options
from nas.workflows.calls import Help


def check(
    dataset: options.Dataset = None,
    data_dir: options.DataDir = None,
    image_size: options.ImageSize = None,
    channels: options.Channels = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    as_json: Annotated[bool, Help("As JSON.", flag="--json")] = False,
) -> None:
    """Read the data as a search would, say what was found, and write a contact sheet."""
    from nas.cli.data_check import show_check

    with showing_progress() as shown:
        progress = SILENT if as_json else shown
        found = nas.check_data(
            dataset,
            data_dir=data_dir,
            image_size=image_size,
            channels=channels,
            labels=labels,
            groups=groups,
            progress=progress,
        )
    return print(json.dumps(found.model_dump(mode="json"))) if as_json else show_check(found)


if __name__ == "__main__":
    run(check)
