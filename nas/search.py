"""The `search` command."""

from dataclasses import replace

from nas.cli.app import run
from nas.cli.display import showing_progress
from nas.workflows.calls import with_options_of
from nas.workflows.options import SearchRequest


@with_options_of(SearchRequest)
def search(request: SearchRequest) -> None:
    """Run or continue a study, and then write its report."""
    from nas.cli.results import show_search
    from nas.workflows.searching.search import search_study

    with showing_progress() as progress:
        result = search_study(replace(request, progress=progress))
    show_search(result)


if __name__ == "__main__":
    run(search)
