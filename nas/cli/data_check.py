"""What `check` prints."""

from nas.cli.display import print_table, say
from nas.workflows.checking import DataCheck


def show_check(found: DataCheck) -> None:
    rows = [
        {"class": name} | {split: f"{(each.counts or ())[label]:,}" for split, each in found.splits.items()}
        for label, name in enumerate(found.data.classes)
    ]
    print_table(f"{found.data.label}, labelled by {found.labels}", rows)
    for line in found.split_lines():
        say(line)
    if parts := found.search_splits:
        say("A search trains on {fit:,}, selects on {select:,} and confirms on {confirm:,}.".format(**parts))
    if found.groups:
        say(found.groups.sentence)
        for members in found.groups.examples:
            say(f"  For example: {', '.join(members)}")
    for line in found.remarks():
        say(line)
    say(f"Contact sheet: {found.contact_sheet}")
