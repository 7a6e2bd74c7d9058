"""The `fetch` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import nas
from nas.cli.app import run
from nas.cli.display import say, showing_progress


def fetch(
    dataset: Annotated[str, Argument(metavar="DATASET", help="cifar10, cifar100 or svhn.")],
    data_dir: Annotated[Path | None, Option(help="Download to a folder in this one, in place of the cache.")] = None,
) -> None:
    """Only download a data set, for clusters whose nodes are offline."""
    with showing_progress() as progress:
        folder = nas.fetch_data(dataset, data_dir=data_dir, progress=progress)
    say(f"{dataset} is in {folder}")


if __name__ == "__main__":
    run(fetch)
