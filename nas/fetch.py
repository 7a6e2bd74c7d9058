"""The `fetch` command."""

from pathlib import Path
from typing import Annotated

import nas
from nas.cli.app import run
from nas.cli.display import say, showing_progress
from nas.workflows.calls import Help


def fetch(
    dataset: Annotated[str, Help("cifar10, cifar100 or svhn.", metavar="DATASET", is_argument=True)],
    data_dir: Annotated[Path | None, Help("Download to a folder in this one, in place of the cache.")] = None,
) -> None:
    """Only download a data set, for clusters whose nodes are offline."""
    with showing_progress() as progress:
        folder = nas.fetch_data(dataset, data_dir=data_dir, progress=progress)
    say(f"{dataset} is in {folder}")


if __name__ == "__main__":
    run(fetch)
