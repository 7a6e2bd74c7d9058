"""Reading data as a search would, to say what was found."""

from pathlib import Path

from nas.data.contact_sheet import MAX_CLASSES, contact_sheet
from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.data.summary import DataSummary, SplitSummary
from nas.system.files import safe_name, write_whole
from nas.workflows.calls import with_options_of
from nas.workflows.options import DataRequest
from search_spaces.errors import InputError


class DataCheck(DataSummary):
    search_splits: dict[str, int]
    """The images that a search trains on, selects on and confirms on. Empty if it can't hold any back."""
    contact_sheet: Path


def read_and_summarise(request: DataRequest) -> DataCheck:
    """Classes, splits, groups and what was left out. It writes a contact sheet of training images to reports/."""
    data = load_data(request.source(DataSource()), request.progress)
    summary, classes, test = data.summary, data.info.classes, data.read_test()
    tested = SplitSummary(origin=summary.splits["test"].origin, counts=test.images.counts(len(classes)))
    notes = [*summary.notes, *test.notes]
    try:
        search_splits = {name: len(part) for name, part in data.search_splits()._asdict().items()}
    except InputError as error:
        search_splits = {}
        notes.append(f"It can be retrained on, but not searched: {error}")
    if len(classes) > MAX_CLASSES:
        notes.append(f"The contact sheet shows the first {MAX_CLASSES} classes.")
    sheet = Path("reports", f"{safe_name(data.info.name)}-images.png")
    write_whole(sheet, contact_sheet(data.train, classes))
    fields = dict(summary) | {"splits": summary.splits | {"test": tested}, "notes": tuple(notes)}
    return DataCheck(**fields, search_splits=search_splits, contact_sheet=sheet)


check_data = with_options_of(DataRequest)(read_and_summarise)
