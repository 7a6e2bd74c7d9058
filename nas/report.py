"""The `report` command."""

import nas
from nas.cli import options
from nas.cli.app import run
from nas.cli.display import say


def report(study: options.StudyName = None, storage: options.Storage = None) -> None:
    """Write a study's report and table again, also while its search runs."""
    say(f"Report: {nas.write_report(study, storage=storage)}")


if __name__ == "__main__":
    run(report)
