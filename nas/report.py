"""The `report` command."""

import gc

import nas
from nas.cli.app import run
from nas.cli.display import say
from nas.workflows import options


def report(
    study: options.StudyName = None,
    figures: options.FiguresDir = None,
    embed_images: options.EmbedImages = False,
    storage: options.Storage = None,
) -> None:
    """Write a study's report and table again, also while its search runs."""
    gc.disable()  # All that a report makes lives to the end: looking for garbage takes a fifth of the time.
    try:
        say(f"Report: {nas.write_report(study, figures=figures, embed_images=embed_images, storage=storage)}")
        if figures is not None:
            say(f"Figures and tables: {figures}")
    finally:
        gc.freeze()
        gc.enable()


if __name__ == "__main__":
    run(report)
