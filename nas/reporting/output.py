"""Writing a study's table and report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from nas.reporting.contents import make_report
from nas.reporting.csv_files import write_trials, write_verdicts
from nas.reporting.page import render
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import open_study
from nas.system.files import write_whole
from nas.system.progress import SILENT, Progress


def write_report(study: str | None = None, *, storage: str | None = None) -> Path:
    """Write a study's report and trials.csv from its storage alone, and give the report's path."""
    with open_study(study, storage) as opened:
        snapshot = opened.read()
    try:
        write_verdicts(snapshot)
        write_trials(snapshot)
    finally:  # A table that is open in a spreadsheet is no reason to go without the report.
        path = _write_page(snapshot)
    return path


def write_outputs(study: Study, progress: Progress = SILENT) -> Path | None:
    """Write the table and the report after other work. Gives the report's path, if it could be written."""
    try_writing(study.location.table, partial(write_trials, study), progress)
    try_writing(study.location.verdicts, partial(write_verdicts, study), progress)
    return try_writing(study.location.report, partial(_write_page, study), progress)


def try_writing(path: Path, write: Callable[[], Path], progress: Progress) -> Path | None:
    """A file that can be made again must not end the work that it is derived from."""
    try:
        return write()
    except OSError as error:
        progress.say(
            f"Could not write {path}: {error.strerror or error}. No result is lost. If another program has it open, "
            "close that. The same command writes it again."
        )
        return None


def _write_page(study: Study) -> Path:
    study.location.claim_folder()
    write_whole(path := study.location.report, render(make_report(study)))
    return path
