"""A study's next architecture: the pins, the interpolations, and then whatever the sampler suggests.

The sampler is asked through a study in memory, so a duplicate or a candidate over a limit never reaches
the storage, and a stock sampler never sees a pin that has no params.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from random import Random
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, create_trial
from threadpoolctl import threadpool_limits

from nas.sampling.candidates import Candidates, Proposal, as_proposal
from nas.sampling.expected_improvement import MIN_DISTANCE
from nas.sampling.sampler import FrontSampler
from nas.sampling.time_model import TimeModel
from nas.storage.studies.points import objective_values
from nas.storage.studies.quiet import quiet_optuna
from nas.storage.studies.records import OPTUNA_STATES, Candidate, Trial
from nas.storage.studies.settings import StudySettings
from nas.storage.studies.snapshot import Study
from nas.timing.setup import Setup
from search_spaces.presets import name_from_key
from search_spaces.space import Params

_MAX_TRIES = 3000
_MAX_FEASIBLE = 200
_NSGA_POPULATION = 10  # Optuna's 50 would spend a whole default search on its first, random generation.


class NothingLeftError(Exception):
    """The space has no further architecture within the limits: all are taken, or else there never was one."""

    def __init__(self, message: str, *, is_exhausted: bool = False) -> None:
        super().__init__(message)
        self.is_exhausted = is_exhausted


class Proposer:
    def __init__(self, settings: StudySettings) -> None:
        self._settings = settings
        data = settings.data
        self.candidates = Candidates(
            settings.space, len(data.classes), data.shape, settings.budget.training_shape(data)
        )
        self._twins = {pin.twin_key for pin in settings.pins}
        self._front_sampler = FrontSampler(
            self.candidates,
            settings.objectives,
            guessing_error=settings.guessing_error,
            limits=settings.limits,
            seed=settings.seed,
        )
        self._known: dict[str, tuple[Proposal, str]] = {}

    @cached_property
    def opening(self) -> list[Proposal]:
        """The pins, and then the interpolations that lie within the counted limits."""
        space, data = self._settings.space, self._settings.data
        path = list(space.path(data.shape, len(data.classes)))
        members = space.pinned_members(data.shape, len(data.classes))
        params = {architecture.key: params for architecture, params in (*path, *members)}
        pins = [as_proposal(self.candidates.of(pin), params.get(pin.key)) for pin in self._settings.pins]
        between = (as_proposal(_named(self.candidates.of(architecture)), params) for architecture, params in path)
        return pins + [proposal for proposal in between if self._is_new(proposal, set()) and not self._excess(proposal)]

    def check_opening(self) -> None:
        """Refuse pins and interpolations that the images are too small for. Working them out is the check."""
        _ = self.opening

    def opening_trial(self, study: Study, places: float) -> Trial | None:
        """A pin that breaks a limit is of no use to who set it, and so takes one of the last `places`."""
        late = self.late_pins(study)
        early = [proposal for proposal in self._due_opening(study) if not self._breaks_limit(study, proposal)]
        due = early if len(late) < places else late
        return Trial(len(study.attempts), "running", due[0].candidate, params=due[0].params) if due else None

    def sample(self, study: Study, setup: Setup, number: int) -> Trial:
        """A trial that the study lacks, not yet stored. `setup` is that of the worker who asks."""
        taken = {each.candidate.key for each in study.attempts} | {each.candidate.key for each in self.late_pins(study)}
        random = Random(f"{self._settings.seed} {number}")
        latencies = study.latencies.get(setup, {})
        with threadpool_limits(1):  # Other workers may be training on the other cores.
            params, notes = self._ask(study, study.guessed_latencies(setup), random)
            model = None
            if self._settings.limits.latency and latencies:
                timed = (self._remember(trial)[0] for trial in study.attempts if trial.candidate.key in latencies)
                model = TimeModel([(proposal, latencies[proposal.candidate.key]) for proposal in timed])
            proposal = self.nearest_allowed(params, taken, random, model)
        return Trial(number, "running", _named(proposal.candidate), params=proposal.params, sampler_notes=notes)

    def late_pins(self, study: Study) -> list[Proposal]:
        return [proposal for proposal in self._due_opening(study) if self._breaks_limit(study, proposal)]

    def _due_opening(self, study: Study) -> list[Proposal]:
        """A network that was turned away for its latency is due again once it has been pinned."""
        tried, trained = ({trial.candidate.key for trial in trials} for trials in (study.attempts, study.trials))
        pins = {pin.key for pin in self._settings.pins} - trained
        due = (each for each in self.opening if each.candidate.key in pins or each.candidate.key not in tried)
        return list({each.candidate.key: each for each in reversed(list(due))}.values())[::-1]

    def _breaks_limit(self, study: Study, proposal: Proposal) -> bool:
        latency = study.latencies.get(self._settings.setup, {}).get(proposal.candidate.key)
        is_pin = any(pin.key == proposal.candidate.key for pin in self._settings.pins)
        return is_pin and bool(
            self._settings.limits.excess(objective_values(proposal.candidate.costs, latency=latency))
        )

    def nearest_allowed(
        self, params: Params, taken: set[str], random: Random, latency: TimeModel | None = None
    ) -> Proposal:
        """`params` if they give something new within the limits, or else the first such neighbour."""
        least, feasible = math.inf, []
        for proposal, excess in self._descend(params, random, lambda proposal: self._excess(proposal, latency)):
            least = min(least, counted := self._excess(proposal))
            if not counted and self._is_new(proposal, taken):
                feasible.append((excess, proposal))
                if not excess or len(feasible) >= _MAX_FEASIBLE:
                    break
        if feasible:  # The model of latency may be wrong, so only a timing turns the best of them down.
            return min(feasible, key=lambda hope: hope[0])[1]
        if least == math.inf:
            raise NothingLeftError(f"Nothing in the space can be built. {self.candidates.last_refusal}")
        limits = self._settings.limits
        if least:
            raise NothingLeftError(
                f"Nothing in the space meets the limits ({limits.label}): the nearest is "
                f"{math.exp(least):.2f} times over. Raise them, or give a space with smaller networks."
            )
        raise NothingLeftError(
            f"The space has nothing new left in it{' within the limits' * bool(limits.given)}.", is_exhausted=True
        )

    def quickest(self) -> Proposal:
        """About the quickest network within the counted limits, by a guess from its costs."""
        random, guess = Random(0), TimeModel([])
        start = self.nearest_allowed(self._settings.space.draw(random), set(), random)
        proposals = self._descend(
            start.params, random, lambda o: math.inf if self._excess(o) else guess.predict([o])[0]
        )
        return min(proposals, key=lambda scored: scored[1])[0]

    def _descend(
        self, params: Params, random: Random, cost: Callable[[Proposal], float]
    ) -> Iterator[tuple[Proposal, float]]:
        """Proposals from `params` on, moving towards a lower cost. A small space is gone through in full."""
        space, lowest = self._settings.space, math.inf
        everything = list(self.candidates.all_params(most=_MAX_TRIES) or ())
        random.shuffle(everything)
        near = _MAX_TRIES if not everything else 30
        for attempt in range(near + len(everything)):
            if attempt >= near:
                tried = everything[attempt - near]
            elif attempt > 30 and attempt % 4 == 0:
                tried = space.draw(random)
            else:
                tried = space.mutate(params, random) if attempt else params
            if proposal := self.candidates.proposal(tried):
                yield proposal, (value := cost(proposal))
                if value < lowest:
                    params, lowest = tried, value

    def _is_new(self, proposal: Proposal, taken: set[str]) -> bool:
        return proposal.candidate.key not in taken and proposal.candidate.architecture.twin_key not in self._twins

    def _excess(self, proposal: Proposal, latency: TimeModel | None = None) -> float:
        optimistic = float(latency.predict([proposal], optimism=2)[0]) if latency else None
        return self._settings.limits.excess(objective_values(proposal.candidate.costs, latency=optimistic))

    def _ask(self, study: Study, latencies: dict[str, float], random: Random) -> tuple[Params, dict[str, Any]]:
        with quiet_optuna(), warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            later: dict[str, list[float]] = {}
            for point in (p for rung in range(1, len(self._settings.ladder)) for p in study.points_at(rung)):
                later.setdefault(point.key, []).extend([] if point.error is None else [point.error])
            sampler = self._sampler(random.getrandbits(31))
            memory = optuna.create_study(sampler=sampler, directions=["minimize"] * len(self._settings.objectives))
            for trial in study.attempts if self._settings.sampler != "random" else ():
                frozen = self._as_optuna(trial, latencies.get(key := trial.candidate.key), later.get(key, []))
                usable = trial.params and math.inf not in (frozen.values or ())
                if usable or sampler is self._front_sampler:
                    memory.add_trial(frozen)
            params = memory.ask(self.candidates.distributions).params
        notes = memory.get_trials(deepcopy=False)[-1].system_attrs
        return params, {name: note for name, note in notes.items() if name.endswith(":generation")}

    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        match self._settings.sampler:
            case "front":
                return self._front_sampler
            case "tpe":
                return optuna.samplers.TPESampler(seed=seed)
            case "nsga2":
                return optuna.samplers.NSGAIISampler(seed=seed, population_size=_NSGA_POPULATION)
            case "gp":
                return optuna.samplers.GPSampler(seed=seed)
            case "random":
                return optuna.samplers.RandomSampler(seed=seed)

    def _as_optuna(self, trial: Trial, latency: float | None, later_errors: list[float]) -> FrozenTrial:
        costs, outcome = trial.candidate.costs, trial.outcome
        attributes: dict[str, Any] = {"candidate": self._remember(trial)[1], "latency_ms": latency}
        values = None
        if outcome and outcome.score:
            known = objective_values(costs, outcome.score.error, latency)
            values = [math.inf if (value := known[name]) is None else value for name in self._settings.objectives]
            attributes["later_errors"] = later_errors
            if self._settings.sampler != "front":  # The front is judged on a log scale of costs, so tell them that.
                values[1:] = map(math.log, values[1:])
        # Optuna checks and copies each param's distribution, which would be half of the time that `front` takes.
        params = {} if self._settings.sampler == "front" else trial.params
        return create_trial(
            state=OPTUNA_STATES[trial.state],
            values=values,
            params=params,
            distributions={name: self.candidates.distributions[name] for name in params},
            user_attrs=attributes | {"params": trial.params},
            system_attrs=dict(trial.sampler_notes),
        )

    def _remember(self, trial: Trial) -> tuple[Proposal, str]:
        candidate = trial.candidate
        if candidate.key not in self._known:
            self._known[candidate.key] = as_proposal(candidate), candidate.model_dump_json()
        return self._known[candidate.key]


def is_still_new(trial: Trial, begun_since: Sequence[Trial]) -> bool:
    """Whether no other worker has begun it, or a near copy, since it was sampled."""
    own = as_proposal(trial.candidate).features
    return all(np.linalg.norm(own - as_proposal(other.candidate).features) >= MIN_DISTANCE for other in begun_since)


def _named(candidate: Candidate) -> Candidate:
    architecture = candidate.architecture
    return candidate.model_copy(update={"architecture": architecture.named(name_from_key(architecture.key))})
