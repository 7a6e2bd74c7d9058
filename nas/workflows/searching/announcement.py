"""What a search says before it starts: what it will do, and how long that should take."""

import math
from itertools import accumulate
from operator import mul
from random import Random

import torch

from nas.sampling.promotion import MAX_PIN_SIZE, promoted_share
from nas.sampling.proposals import Proposer
from nas.sampling.rivals import RANKED_TRIALS
from nas.storage.studies.snapshot import Study
from nas.system.devices import describe_device, using_threads
from nas.system.progress import Progress
from nas.system.wording import duration, short_count
from nas.training.runner import Runner
from nas.workers.schedule import Invocation
from nas.workers.trial_data import TrialData
from search_spaces.outside import Network


def announce(
    study: Study, proposer: Proposer, data: TrialData, runner: Runner, invocation: Invocation, progress: Progress
) -> None:
    settings = study.settings
    finished = sum(trial.state != "running" for trial in study.trials)
    progress.say(f"Study {study.location.name}: the space {settings.space.name} on {settings.data.label}.")
    if settings.at_macs:
        progress.say(f"Every network is scaled to {short_count(settings.at_macs)} MACs.")
    progress.say(f"Each trial trains for {settings.budget.label}, on {describe_device(runner.device)}.")
    if settings.higher_rungs:
        progress.say(f"The promising ones climb to {', and then to '.join(b.length for b in settings.higher_rungs)}.")
    if invocation.seconds < math.inf:
        progress.say(
            f"{finished} trials are done. Searching for {duration(invocation.seconds)}, confirmation included."
        )
        return
    trials = max(0, invocation.trials - finished)
    pins = max(0, min(len(settings.pins), invocation.trials) - finished)
    compared = len(settings.pins) + (RANKED_TRIALS if settings.at_macs else len(settings.pins) + 1)
    confirming = settings.confirm * min(invocation.trials, compared)
    confirming = confirming if trials else max(0, confirming - len(study.confirmations))
    seconds = 0.0

    def estimate(architecture: Network) -> float:
        return runner.estimate_seconds(data.evaluation(architecture, 0, "select"))

    if trials or confirming:
        random = Random(0)
        drawn = filter(None, (proposer.candidates.proposal(settings.space.draw(random)) for _ in range(25)))
        by_macs = sorted((proposal.candidate for proposal in drawn), key=lambda candidate: candidate.costs.macs)
        # Twice the threads are far from twice the speed, so this is timed on one worker's share of them.
        with using_threads(max(1, torch.get_num_threads() // invocation.workers)):
            pin = estimate(settings.pins[len(settings.pins) // 2]) if settings.pins else 0
            typical = estimate(by_macs[len(by_macs) // 2].architecture) if by_macs else pin
        longer = [budget.work / settings.budget.work for budget in settings.ladder]
        shares = accumulate((promoted_share(study, rung) for rung in range(1, len(longer))), mul)
        climbing = sum(share * times for share, times in zip(shares, longer[1:], strict=True))
        carried = longer[-1] if pin <= MAX_PIN_SIZE * typical else 1
        seconds = pins * pin * carried + (trials - pins) * typical * (1 + climbing)
        seconds += confirming * (carried * pin + longer[-1] * typical) / 2
        is_cpu = runner.device.type == "cpu"
        seconds /= invocation.workers if is_cpu else min(invocation.workers, torch.accelerator.device_count())
    progress.say(
        f"{trials} of {max(invocation.trials, finished)} trials to go, and up to {confirming} trainings to confirm "
        f"the result: about {duration(seconds)}, and the timing besides."
    )
    progress.advance("Trials", finished, max(invocation.trials, finished))
