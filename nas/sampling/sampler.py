"""The default sampler: of many candidates, the one whose expected gain is highest for its cost.

Parameters and MACs are known before training, and latency is cheap to model. Only the error is uncertain.
"""

import math
from collections.abc import Iterable, Sequence
from random import Random
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from nas.sampling.candidates import Candidates, Proposal, as_proposal
from nas.sampling.expected_improvement import ExpectedImprovement, Observation
from nas.sampling.regression import Array
from nas.storage.studies.records import Candidate
from nas.storage.studies.settings import Limits, Objective
from search_spaces.space import Params

_DRAWS = 150
_MUTATIONS = 75
_GENERATIONS = 2


class FrontSampler(optuna.samplers.BaseSampler):
    """For studies whose values follow `objectives`, with the error first and in percent.

    A trial may carry the user attributes `later_errors` (from higher rungs), `latency_ms`, and `candidate`
    (as JSON) with its `params`, which lets a pin from outside the space teach the model too.
    """

    def __init__(
        self,
        candidates: Candidates,
        objectives: Sequence[Objective],
        *,
        guessing_error: float,
        limits: Limits | None = None,
        seed: int = 0,
    ) -> None:
        self._candidates, self._objectives = candidates, tuple(objectives)
        self._guessing_error, self._limits, self._seed = guessing_error, limits or Limits(), seed
        self._stored: dict[str, Proposal] = {}

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._candidates.distributions

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        sampler = optuna.samplers.RandomSampler(Random(f"{self._seed} {trial.number} {param_name}").getrandbits(31))
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        random = Random(f"{self._seed} {trial.number}")  # Differs after a resume and on another worker.
        others = (self._read(other) for other in study.get_trials(deepcopy=False) if other.number != trial.number)
        observations = [other for other in others if other]
        space, taken = self._candidates.space, {other.proposal.candidate.key for other in observations}

        def untried(choices: Iterable[Params]) -> list[Proposal]:
            proposals = (proposal for proposal in map(self._candidates.proposal, choices) if proposal)
            fresh = {proposal.candidate.key: proposal for proposal in proposals if proposal.candidate.key not in taken}
            taken.update(fresh)
            return list(fresh.values())

        everything = self._candidates.all_params(most=_DRAWS + _GENERATIONS * _MUTATIONS)
        proposals = untried(everything or (space.draw(random) for _ in range(_DRAWS)))
        if not proposals:
            return space.draw(random)
        improvement = ExpectedImprovement(
            observations, proposals, self._objectives[1:], self._limits, self._guessing_error, random
        )

        def score(some: list[Proposal]) -> Array:
            """Untried parts have the most doubt, so without the prior a short search would go to the rare ones."""
            priors: Array = np.array([space.log_prior(each.params) for each in some])
            return improvement.score(some) + priors

        scores = score(proposals)
        for _ in range(0 if everything else _GENERATIONS):
            parents = [proposals[index].params for index in np.argsort(-scores)[:8]] + improvement.front_params[
                :: 1 + len(improvement.front_params) // 8
            ]
            if children := untried(space.mutate(random.choice(parents), random) for _ in range(_MUTATIONS)):
                proposals, scores = proposals + children, np.concatenate([scores, score(children)])
        return proposals[int(np.argmax(scores))].params

    def _read(self, trial: FrozenTrial) -> Observation | None:
        proposal = None
        if stored := trial.user_attrs.get("candidate"):
            if stored not in self._stored:
                self._stored[stored] = as_proposal(Candidate.model_validate_json(stored), trial.user_attrs["params"])
            proposal = self._stored[stored]
        elif trial.params.keys() >= self._candidates.distributions.keys():
            proposal = self._candidates.proposal(trial.params)
        values = dict(zip(self._objectives, trial.values or (), strict=False))
        latency = trial.user_attrs.get("latency_ms", values.get("latency"))
        errors = (values["error"], *trial.user_attrs.get("later_errors", ())) if values else ()
        return proposal and Observation(proposal, trial.state, errors, latency if latency != math.inf else None)
