"""Writing a study's table and report."""

from pathlib import Path

from nas.files import write_whole
from nas.reporting.contents import make_report
from nas.reporting.csv_files import write_trials
from nas.reporting.page import render
from nas.study.snapshot import Study
from nas.study.storage import open_study


def write_report(study: str | None = None, *, storage: str | None = None) -> Path:
    """Write a study's report and trials.csv from its storage alone, and give the report's path."""
    with open_study(study, storage) as opened:
        snapshot = opened.read()
    write_outputs(snapshot)
    return snapshot.location.report


def write_outputs(study: Study) -> None:
    write_trials(study)
    study.location.claim_folder()
    write_whole(study.location.report, render(make_report(study)))
