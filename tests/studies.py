"""Stored studies with training stubbed out. As a program, one worker of such a study."""

import sys
from contextlib import closing

from benchmarks.stubs import StubRunner, StubTimer, stub_data, stub_settings
from nas.storage.studies.location import Location
from nas.storage.studies.server import Server
from nas.storage.studies.store import StudyStore, open_study
from nas.system.progress import SILENT
from nas.workers.schedule import Invocation
from nas.workers.worker import Worker
from search_spaces.space import load_space


def run_stubbed(
    trials, *, name="stub", space="compact", storage=None, runner=None, timer=None, invocation=None, **changes
):
    """Gives the study, and the reason if it ended early."""
    location = Location(name, Server.parse(storage))
    location.folder.mkdir(parents=True, exist_ok=True)
    with closing(StudyStore(location)) as opened:
        opened.update_settings(lambda _: stub_settings(load_space(space), trials=trials, **changes))
        reason = Worker(
            opened,
            stub_data(opened.read().settings),
            runner or StubRunner(),
            timer or StubTimer(),
            invocation or Invocation(trials),
            SILENT,
        ).work()
        return opened.read(), reason


def read(name=None, storage=None):
    with open_study(name, storage) as opened:
        return opened.read()


def keys(study):
    return [trial.candidate.key for trial in study.attempts]


if __name__ == "__main__":
    run_stubbed(int(sys.argv[1]), storage=sys.argv[2] or None, runner=StubRunner(float(sys.argv[3])), confirm=2)
