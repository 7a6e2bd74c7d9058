"""What data was read, as far as a study stores it. It names no file or folder of the user's."""

from nas.reporting.exhibits import Panel, Table, number
from nas.reporting.findings import Findings
from nas.stats.scores import Score
from nas.storage.studies.snapshot import Study


def data_panel(findings: Findings) -> Panel:
    study, data = findings.study, findings.study.settings.data
    scores = _scores_by_split(study)
    sizes = {"to train on": study.splits.members["fit"][0]} if study.splits else {}
    sizes |= {split: sum(score.counts) for split, score in scores.items()}
    grouped = [f"{score.sources:,} {split}" for split, score in scores.items() if score.groups]
    facts = {
        "Data set": data.label,
        "Images": ", ".join(f"{size:,} {split}" for split, size in sizes.items()),
        "Independent sources": ", ".join(grouped),
        "Pixels": ("grey" if data.channels == 1 else "RGB")
        + (f", scaled so that {data.scale.black:g} is black and {data.scale.white:g} white" if data.scale else ""),
        "Mirror images": "trained on too" if data.flips else "not used",
        "Errors": "are means over the classes" if data.balanced else "are shares of all images",
        "Guessing": f"would give {study.settings.guessing_error:.1f}% error",
        "Fingerprint": data.fingerprint[:16],
    }
    rows = [
        {"class": name} | {split: number(score.counts[label]) for split, score in scores.items()}
        for label, name in enumerate(data.classes)
    ]
    tables = [
        Table("data", "Held-back images of each class", f"Study {study.location.name}. {data.label}.", rows)
    ] * bool(scores)
    note = "What the search read. For where the labels came from and which files were left out, run `nas check`."
    return Panel("Data", note, tables, {name: fact for name, fact in facts.items() if fact}, is_folded=True)


def _scores_by_split(study: Study) -> dict[str, Score]:
    """Any one score of each split, which says how many images of each class it has."""
    data = study.settings.data
    candidates = {
        "to select on": (trial.outcome and trial.outcome.score for trial in study.trials),
        "to confirm on": (record.outcome.score for record in study.confirmations),
        "to test on": (
            run.score for run in study.runs if run.split == "test" and run.data.fingerprint == data.fingerprint
        ),
    }
    firsts = {split: next(filter(None, scores), None) for split, scores in candidates.items()}
    return {split: score for split, score in firsts.items() if score and len(score.counts) == len(data.classes)}
