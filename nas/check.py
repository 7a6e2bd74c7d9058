"""The `check` command."""

import json
from typing import Annotated

from typer import Option

import nas
from nas.cli import options
from nas.cli.app import run
from nas.cli.display import print_table, say, showing_progress


def check(
    dataset: options.Dataset = None,
    data_dir: options.DataDir = None,
    image_size: options.ImageSize = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    as_json: Annotated[bool, Option("--json", help="As JSON.")] = False,
) -> None:
    """Read the data as a search would, say what was found, and write a contact sheet."""
    with showing_progress() as shown:
        progress = nas.Progress() if as_json else shown
        found = nas.check_data(
            dataset, data_dir=data_dir, image_size=image_size, labels=labels, groups=groups, progress=progress
        )
    if as_json:
        return print(json.dumps(found.model_dump(mode="json")))
    rows = [
        {"class": name} | {split: f"{(each.counts or ())[label]:,}" for split, each in found.splits.items()}
        for label, name in enumerate(found.data.classes)
    ]
    print_table(f"{found.data.label}, labelled by {found.labels}", rows)
    for line in found.split_lines():
        say(line)
    if parts := found.search_splits:
        say(
            f"A search trains on {parts['fit']:,}, selects on {parts['select']:,} and confirms on {parts['confirm']:,}."
        )
    if found.groups:
        say(found.groups.sentence)
        for members in found.groups.examples:
            say(f"  For example: {', '.join(members)}")
    for line in found.remarks():
        say(line)
    return say(f"Contact sheet: {found.contact_sheet}")


if __name__ == "__main__":
    run(check)
