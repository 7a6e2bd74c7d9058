"""Studies and images for `commands` to work on, named like trials-12 and photos-1000. Whole ones are kept."""

import shutil
import sys
from contextlib import closing
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from benchmarks.stubs import StubRunner, StubTimer, stub_ladder, stub_settings
from nas.reporting.csv_files import write_trials
from nas.sampling.proposals import Proposer
from nas.storage.studies.location import Location
from nas.storage.studies.records import PromotionRecord, TimingRecord, Trial
from nas.storage.studies.store import StudyStore
from search_spaces.space import load_space


def make_study(trials: int) -> None:
    """Random networks of `compact`, with made-up results. A third climb to a second rung, and a fifth to a third."""
    location, settings = (
        Location(f"trials-{trials}"),
        stub_settings(load_space("compact"), trials=trials, **stub_ladder(1, 4, 16)),
    )
    if location.table.exists():
        return
    shutil.rmtree(location.folder, ignore_errors=True)
    proposer, random, taken = Proposer(settings), Random(0), set[str]()
    location.folder.mkdir(parents=True)
    with closing(StudyStore(location)) as storage:
        storage.update_settings(lambda _: settings)
        for number in range(trials):
            pins = proposer.opening[number:]
            params, candidate, _ = (
                pins[0] if pins else proposer.nearest_allowed(settings.space.draw(random), taken, random)
            )
            taken.add(candidate.key)
            outcome = StubRunner().outcome(model := settings.model(candidate.architecture), 0)
            timing = StubTimer().time(model)
            storage.begin_trial(Trial(number, "running", candidate, params=params), proposer.candidates.distributions)
            storage.end_trial(number, "complete", outcome, [0, 0, 0])
            storage.append(TimingRecord(key=candidate.key, setup=settings.setup, timing=timing))
        for rung, count in ((1, trials // 3), (2, trials // 5)):
            for point in sorted(storage.read().points_at(rung - 1), key=lambda point: point.known_error)[:count]:
                outcome = StubRunner().outcome(settings.model(point.architecture), rung)
                storage.append(PromotionRecord(key=point.key, rung=rung, outcome=outcome))
        write_trials(storage.read())


def make_photos(count: int) -> None:
    """JPEG files of 96×72 in ten class folders: blurred noise, which packs about as photos do."""
    random = np.random.default_rng(0)
    for index in range(0 if len(list(Path(f"photos-{count}").glob("*/*"))) == count else count):
        path = Path(f"photos-{count}", str(index % 10), f"{index}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(18, 24, 3), dtype=np.uint8)).resize((96, 72)).save(path)


if __name__ == "__main__":
    for kind, count in (name.split("-") for name in sys.argv[1:]):
        (make_photos if kind == "photos" else make_study)(int(count))
