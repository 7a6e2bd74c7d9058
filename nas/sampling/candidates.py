"""From a space's params to candidates."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from nas.models.model import model_for
from nas.sampling.features import features
from nas.sampling.regression import Array
from nas.storage.studies.records import Candidate
from search_spaces.errors import InputError
from search_spaces.outside import Network
from search_spaces.settings import Range, Scalar, Variable, values_of
from search_spaces.shapes import Shape
from search_spaces.space import Params, Space


class Proposal(NamedTuple):
    """A candidate with the params that give it, and its features."""

    params: Params
    candidate: Candidate
    features: Array


class Candidates:
    """A space at one image size and number of classes."""

    def __init__(self, space: Space, num_classes: int, shape: Shape, training_shape: Shape | None = None) -> None:
        self.space, self._num_classes, self._shape = space, num_classes, shape
        self._training_shape = training_shape or shape
        self.distributions = {name: _distribution(variable) for name, variable in space.variables.items()}
        self.last_refusal = ""
        self._cached_proposal = lru_cache(maxsize=1024)(self._proposal)

    def of(self, architecture: Network) -> Candidate:
        if self._training_shape != self._shape:
            model_for(architecture, self._training_shape, self._num_classes, self._shape)
        model = model_for(architecture, self._shape, self._num_classes)
        return Candidate(architecture=architecture, key=model.key, costs=model.costs, remark=model.remark)

    def proposal(self, params: Params) -> Proposal | None:
        """None where the network can't be built, as with too many blocks for the image size."""
        return self._cached_proposal(tuple(params.items()))

    def all_params(self, most: int) -> Iterator[Params] | None:
        """Every choice of params, if there are no more than `most`."""
        variables = self.space.variables
        if any(isinstance(variable, Range) and not variable.whole for variable in variables.values()):
            return None
        choices = [list(dict.fromkeys(values_of(variable))) for variable in variables.values()]
        if math.prod(map(len, choices)) > most:
            return None
        return (dict(zip(variables, values, strict=True)) for values in product(*choices))

    def _proposal(self, params: tuple[tuple[str, Scalar], ...]) -> Proposal | None:
        try:
            candidate = self.of(self.space.build(dict(params), self._shape, self._num_classes))
        except InputError as error:
            self.last_refusal = str(error)
            return None
        return Proposal(dict(params), candidate, features(candidate.architecture, candidate.costs))


def as_proposal(candidate: Candidate, params: Params | None = None) -> Proposal:
    return Proposal(params or {}, candidate, features(candidate.architecture, candidate.costs))


def _distribution(variable: Variable) -> BaseDistribution:
    if not isinstance(variable, Range):
        return CategoricalDistribution(tuple(dict.fromkeys(variable)))
    if variable.whole:
        return IntDistribution(int(variable.low), int(variable.high), variable.log, variable.step)
    return FloatDistribution(variable.low, variable.high, variable.log)
