"""The `check` command."""

import json
from dataclasses import dataclass, replace
from typing import Annotated

from nas.cli.app import run
from nas.cli.display import showing_progress
from nas.workflows.calls import Help, with_options_of
from nas.workflows.options import DataRequest


@dataclass(frozen=True, kw_only=True)
class _Options(DataRequest):
    as_json: Annotated[bool, Help("As JSON.", flag="--json")] = False


@with_options_of(_Options)
def check(request: _Options) -> None:
    """Read the data as a search would, say what was found, and write a contact sheet."""
    from nas.cli.data_check import show_check
    from nas.workflows.checking import read_and_summarise

    if request.as_json:
        return print(json.dumps(read_and_summarise(request).model_dump(mode="json")))
    with showing_progress() as progress:
        found = read_and_summarise(replace(request, progress=progress))
    return show_check(found)


if __name__ == "__main__":
    run(check)
