"""The sampler's models, against networks that were trained and timed."""

from itertools import combinations

import numpy as np
import pytest

from benchmarks.designs import error_miss, latency_miss, read_designs
from nas.sampling.expected_improvement import MIN_DISTANCE
from nas.sampling.features import features
from nas.sampling.time_model import TimeModel
from search_spaces.costs import count_costs

DESIGNS = read_designs()


def test_a_few_measurements_predict_the_other_designs():
    assert latency_miss(DESIGNS, 6) < 0.09
    assert latency_miss(DESIGNS, len(DESIGNS) - 1) < 0.03
    assert error_miss(DESIGNS, len(DESIGNS) - 1) < 0.6


@pytest.mark.parametrize(("byte", "operation"), [(0.3, 5e6), (20, 0)], ids=["calls cost most", "memory costs most"])
def test_the_latency_model_learns_the_prices_of_another_setup(byte, operation):
    def timed(design):
        costs = design.proposal.candidate.costs
        return design._replace(latency=costs.macs + byte * costs.traffic_bytes + operation * costs.operations)

    designs = list(map(timed, DESIGNS))
    usual = np.log(TimeModel([]).predict([each.proposal for each in designs]) / [each.latency for each in designs])
    assert latency_miss(designs, 8) < usual.std() / 3


def test_features_tell_kinds_joins_depths_and_resolutions_apart_whatever_the_costs():
    plain = next(each.architecture for each in DESIGNS if each.architecture.name == "separable@6M")

    def with_blocks(**changes):
        return plain.model_copy(update={"blocks": tuple(block.model_copy(update=changes) for block in plain.blocks)})

    variants = [
        plain,
        with_blocks(layer="conv-bn-relu"),
        with_blocks(join="concat"),
        with_blocks(join="gate"),
        with_blocks(sources=((0,), (1,), (1, 2))),
        with_blocks(pool=False),
        plain.model_copy(update={"stem": plain.stem.model_copy(update={"stride": 1})}),
    ]
    rows = [features(each, count_costs(plain)) for each in variants]
    assert min(np.linalg.norm(one - other) for one, other in combinations(rows, 2)) > MIN_DISTANCE
    chains = [with_blocks(sources=((0,), (1,), (2,)), join=join) for join in ("concat", "add")]
    np.testing.assert_array_equal(*(features(each, count_costs(each)) for each in chains))  # They are one graph.
