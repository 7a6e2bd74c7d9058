"""Writing a study's tables, its report, and its files for a paper."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from nas.reporting.contents import Report, make_report
from nas.reporting.csv_files import conclusions_file, write_conclusions, write_trials
from nas.reporting.exhibits import Figure, Table
from nas.reporting.page import render
from nas.reporting.paper.figure_files import write_figures
from nas.reporting.paper.table_files import write_table
from nas.storage.studies.snapshot import Study
from nas.storage.studies.store import open_study
from nas.system.files import write_whole
from nas.system.progress import SILENT, Progress
from search_spaces.errors import InputError


def write_report(
    study: str | None = None,
    *,
    figures: str | Path | None = None,
    embed_images: bool = False,
    storage: str | None = None,
) -> Path:
    """Write a study's report and trials.csv, and give the report's path.

    `figures` is a folder for each figure as SVG and PDF, and each table as CSV and LaTeX. `embed_images` puts your own
    images into the report: those that each run gets most wrong.
    """
    with open_study(study, storage) as opened:
        snapshot = opened.read()
    report = make_report(snapshot, embed_images=embed_images)
    writes: list[Callable[[], object]] = [
        partial(write_conclusions, snapshot),
        partial(write_trials, snapshot),
        partial(_write_page, snapshot, report),
    ]
    if figures is not None:
        writes.append(partial(_write_for_paper, report, Path(figures).expanduser()))
    failures = []
    for write in writes:
        try:
            write()
        except OSError as error:  # A table that is open in a spreadsheet is no reason to go without the rest.
            failures.append(error)
    if failures:
        raise failures[0]
    return snapshot.location.report


def write_outputs(study: Study, progress: Progress = SILENT) -> Path | None:
    """Write the table and the report after other work. Gives the report's path, if it could be written."""
    try_writing(study.location.table, partial(write_trials, study), progress)
    try_writing(conclusions_file(study), partial(write_conclusions, study), progress)
    return try_writing(study.location.report, lambda: _write_page(study, make_report(study)), progress)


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


def _write_page(study: Study, report: Report) -> Path:
    study.location.claim_folder()
    write_whole(path := study.location.report, render(report))
    return path


def _write_for_paper(report: Report, folder: Path) -> None:
    """The tables come first, as they need neither Kaleido nor a browser."""
    if folder.is_file():
        raise InputError(f"--figures needs a folder, and {folder} is a file.")
    exhibits = list(report.exhibits())
    for table in (each for each in exhibits if isinstance(each, Table)):
        write_table(table, folder)
    write_figures([each for each in exhibits if isinstance(each, Figure)], folder)
