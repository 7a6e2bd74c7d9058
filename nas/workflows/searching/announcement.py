"""What a search says before it starts: what it will do, and how long that should take."""

import math
from contextlib import AbstractContextManager
from random import Random

import torch

from nas.sampling.proposals import Proposer
from nas.sampling.rivals import RANKED_TRIALS
from nas.storage.studies.points import objective_values
from nas.storage.studies.records import Candidate
from nas.storage.studies.snapshot import Study
from nas.system.devices import describe_device, using_threads
from nas.system.progress import Progress
from nas.system.wording import counted, duration, short_count
from nas.training.runner import Runner
from nas.workers.durations import search_seconds
from nas.workers.schedule import Invocation
from nas.workers.trial_data import TrialData


def announce(
    study: Study, proposer: Proposer, data: TrialData, runner: Runner, invocation: Invocation, progress: Progress
) -> None:
    settings = study.settings
    finished = sum(trial.state != "running" for trial in study.trials)
    progress.say(f"Study {study.location.name}: the space {settings.space.name} on {settings.data.label}.")
    if settings.at_macs:
        progress.say(f"Every network is scaled to {short_count(settings.at_macs)} MACs.")
    with _one_workers_threads(invocation):
        where = describe_device(runner.device) + f" in each of {invocation.workers} workers" * (invocation.workers > 1)
    progress.say(f"Each trial trains for {settings.budget.label}, on {where}.")
    if settings.higher_rungs:
        progress.say(f"The promising ones climb to {', and then to '.join(b.length for b in settings.higher_rungs)}.")
    if invocation.seconds < math.inf:
        progress.say(
            f"{counted(finished, 'trial')} done. Searching for {duration(invocation.seconds)}, confirmation included."
        )
        return
    trials = max(0, invocation.trials - finished)
    compared = len(settings.pins) + (RANKED_TRIALS if settings.at_macs else len(settings.pins) + 1)
    confirming = settings.confirm * min(invocation.trials, compared)
    confirming = confirming if trials else max(0, confirming - len(study.confirmations))
    seconds = _estimate(study, proposer, data, runner, invocation, trials, confirming) if trials or confirming else 0
    total = max(invocation.trials, finished)
    confirmation = f", and up to {counted(confirming, 'training')} to confirm the result" * bool(confirming)
    length = f": about {duration(seconds)}, and the timing besides" * bool(trials or confirming)
    progress.say(f"{trials} of {total} trials to go{confirmation}{length}.")
    progress.advance("Trials", finished, total)


def _one_workers_threads(invocation: Invocation) -> AbstractContextManager[None]:
    return using_threads(max(1, torch.get_num_threads() // invocation.workers))


def _estimate(
    study: Study,
    proposer: Proposer,
    data: TrialData,
    runner: Runner,
    invocation: Invocation,
    trials: int,
    confirming: int,
) -> float:
    """From a few steps of a typical network, and of the middle pin."""
    settings, random = study.settings, Random(0)
    drawn = filter(None, (proposer.candidates.proposal(settings.space.draw(random)) for _ in range(25)))
    by_macs = sorted((proposal.candidate for proposal in drawn), key=lambda candidate: candidate.costs.macs)
    allowed = [each for each in by_macs if not settings.limits.excess(objective_values(each.costs))] or by_macs[:1]
    pins = sorted(map(proposer.candidates.of, settings.pins), key=lambda pin: pin.costs.macs)

    def seconds_of(timed: Candidate) -> float:
        with _one_workers_threads(invocation):  # Twice the threads are far from twice the speed.
            return runner.estimate_seconds(data.evaluation(timed.architecture, 0, "select"))

    if not (allowed or pins):
        return 0
    usual = allowed or pins
    seconds = search_seconds(study, usual[len(usual) // 2], pins, seconds_of, trials, confirming)
    is_cpu = runner.device.type == "cpu"
    return seconds / (invocation.workers if is_cpu else min(invocation.workers, torch.accelerator.device_count()))
