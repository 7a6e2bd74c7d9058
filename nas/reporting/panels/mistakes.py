"""What a retrained network gets wrong: by class, and image by image."""

import base64
from dataclasses import dataclass
from typing import NamedTuple

from nas.reporting.exhibits import Figure, Table
from nas.reporting.figures.network import confusion_plot, most_confused
from nas.reporting.tables import class_rows
from nas.storage.runs.result import RunResult
from nas.storage.runs.worst_images import find_strip
from nas.storage.studies.snapshot import Study

_HEIGHT = 440


class WrongImage(NamedTuple):
    label: str
    guess: str
    probability: str


@dataclass(frozen=True)
class Mistakes:
    exhibits: list[Figure | Table]
    worst: list[WrongImage]
    strip: str | None
    """The images of `worst` side by side, as a data URL."""
    note: str
    """What is not shown, and why."""


def find_mistakes(study: Study, run: RunResult, slug: str, caption: str, embed_images: bool) -> Mistakes:
    exhibits: list[Figure | Table] = [Table(f"classes-{slug}", "By class", caption, class_rows(run))]
    if (confusions := run.score.confusions()) is None:
        return Mistakes(
            exhibits, [], None, "This run was stored before runs kept their guesses, so it has no confusion matrix."
        )
    names, labels = run.data.classes, run.score.labels()
    shown = most_confused(confusions, len(names))
    confusions.update((label, label) for label in labels[run.score.wrong() == 0].tolist())
    counts = [[confusions[label, guess] for guess in shown] for label in shown]
    title = "Confusion matrix" + f" of the {len(shown)} most confused classes" * (len(shown) < len(names))
    plot = confusion_plot([names[label] for label in shown], counts)
    exhibits.insert(0, Figure(f"confusion-{slug}", title, caption, *plot, _HEIGHT))
    worst = [
        WrongImage(names[labels[each.image]], names[each.guess], f"{each.probability:.0%}") for each in run.score.worst
    ]
    return Mistakes(exhibits, worst, *_pictures(study, run, embed_images))


def _pictures(study: Study, run: RunResult, embed_images: bool) -> tuple[str | None, str]:
    if not run.score.worst:
        return None, "It got every image right."
    is_public = run.source is not None and not run.source.is_own and run.data.official is not False
    if not (is_public or embed_images):
        return None, "Your images are left out, as reports get passed around. `nas report --embed-images` adds them."
    if strip := find_strip(run.score, study.location.runs.parent):
        return f"data:image/png;base64,{base64.b64encode(strip).decode()}", ""
    return None, "The images that it gets most wrong are in the run's folder, which is not inside the study's."
