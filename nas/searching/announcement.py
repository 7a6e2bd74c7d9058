"""What a search says before it starts: what it will do, and how long that should take."""

import math
from random import Random

import torch

from nas.devices import describe_device, using_threads
from nas.progress import Progress
from nas.sampling.proposals import Proposer
from nas.searching.schedule import Orders
from nas.searching.trial_runner import TrialRunner
from nas.study.snapshot import CONFIRMED_FRONT_POINTS, Study
from nas.wording import duration


def announce(study: Study, proposer: Proposer, runner: TrialRunner, orders: Orders, progress: Progress) -> None:
    settings = study.settings
    finished = sum(trial.state != "running" for trial in study.trials)
    progress.say(f"Study {study.location.name}: the space {settings.space.name} on {settings.data.label}.")
    progress.say(f"Each trial trains for {settings.budget.label}, on {describe_device(runner.device)}.")
    if orders.seconds < math.inf:
        progress.say(f"{finished} trials are done. Searching for {duration(orders.seconds)}, confirmation included.")
        return
    trials = max(0, orders.trials - finished)
    pins = max(0, min(len(settings.pins), orders.trials) - finished)
    confirming = settings.confirm * min(orders.trials, len(settings.pins) + CONFIRMED_FRONT_POINTS)
    confirming = confirming if trials else max(0, confirming - len(study.confirmations))
    seconds = 0.0
    if trials or confirming:
        random = Random(0)
        drawn = filter(None, (proposer.candidates.proposal(settings.space.draw(random)) for _ in range(25)))
        by_macs = sorted((proposal.candidate for proposal in drawn), key=lambda candidate: candidate.costs.macs)
        # Twice the threads are far from twice the speed, so this is timed on one worker's share of them.
        with using_threads(max(1, torch.get_num_threads() // orders.workers)):
            pin = runner.estimate(settings.pins[len(settings.pins) // 2]) if settings.pins else 0
            typical = runner.estimate(by_macs[len(by_macs) // 2].architecture) if by_macs else pin
        seconds = pins * pin + (trials - pins) * typical + confirming * (pin + typical) / 2
        is_cpu = runner.device.type == "cpu"
        seconds /= orders.workers if is_cpu else min(orders.workers, torch.accelerator.device_count())
    progress.say(
        f"{trials} of {max(orders.trials, finished)} trials to go, and up to {confirming} trainings to confirm "
        f"the result: about {duration(seconds)}, and the timing besides."
    )
    progress.advance("Trials", finished, max(orders.trials, finished))
