"""Seeded simulations of whole pages of claims."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri

from nas.stats.comparison import RISK, VERDICT_RISK, Test, paired_difference
from nas.stats.fronts import is_front
from nas.stats.scores import Score, guessing_error

IMAGES = 2000
PINS = 3


def score_of(wrong, counts=None, balanced=False):
    return Score.of(wrong, np.zeros(len(wrong)), counts or (len(wrong),), balanced)


def seeds_of(random, difficulty, error, seeds, noise=0.01):
    """A network that finds the same images hard as others do, with quirks of its own, and of each seed."""
    own = 0.9566 * ndtri(difficulty) + 0.15 * random.normal(size=len(difficulty))
    draws = (ndtr(own + 0.25 * random.normal(size=len(own))) for _ in range(seeds))
    return {seed: score_of(draw < error + random.normal(0, noise)) for seed, draw in enumerate(draws)}


def first(scores, count):
    return {seed: scores[seed] for seed in range(count)}


def test_at_most_one_page_in_twenty_has_a_false_bound_though_noise_differs_and_seeds_are_added():
    random, test, false_pages, pages = np.random.default_rng(0), Test(VERDICT_RISK / PINS, 3, False), 0, 300
    for _ in range(pages):
        difficulty = random.random(600)
        rival = seeds_of(random, difficulty, 0.3, 8, noise=0.002)
        pins = [seeds_of(random, difficulty, 0.3, 8, noise) for noise in (0.002, 0.02, 0.08)]
        # The user looks after every further seed, and stops at any claim.
        false_pages += any(paired_difference(first(rival, n), pin, test).is_clear for n in range(2, 9) for pin in pins)
    assert false_pages / pages <= RISK


def test_the_looks_together_take_just_the_risk_given():
    assert sum(sum(Test(0.01, 5, False).risks(seeds)) for seeds in range(2, 101)) == pytest.approx(0.01)


def test_at_a_gpus_defaults_an_equal_rival_is_matched_four_times_in_five():
    random, bounds, deviations = np.random.default_rng(0), [], []
    for _ in range(200):
        difficulty = random.random(5000)
        rival, pin = (seeds_of(random, difficulty, 0.08, 5, noise=0) for _ in range(2))
        bounds.append(paired_difference(rival, pin, Test(VERDICT_RISK / PINS, 5, False)).high)
        deviations.append(np.var([score.error for score in pin.values()], ddof=1))
    assert np.sqrt(np.mean(deviations)) == pytest.approx(0.2, abs=0.03)  # As measured after 16 epochs.
    assert np.mean(np.array(bounds) <= 1) >= 0.8


def test_the_seeds_that_are_said_to_be_needed_are_enough_four_times_in_five():
    random, test, outcomes = np.random.default_rng(0), Test(VERDICT_RISK / PINS, 4, False), []
    for _ in range(320):
        difficulty = random.random(400)
        rival, pin = (seeds_of(random, difficulty, 0.3, 40, noise=0.02) for _ in range(2))
        early = paired_difference(first(rival, 4), pin, test)
        if early.high > 5 and (needed := early.seeds_to_bound(5, test)) and needed <= 40:
            outcomes.append(paired_difference(first(rival, needed), pin, test).high <= 5)
    assert len(outcomes) > 40
    assert np.mean(outcomes) >= 0.8


def test_one_seed_settles_nothing():
    difference = paired_difference({0: score_of(np.ones(99, bool))}, {0: score_of(np.zeros(99, bool))}, Test(RISK, 2))
    assert (difference.mean, difference.is_clear) == (100, False)


def test_no_number_of_seeds_makes_up_for_too_few_images():
    a, b = np.arange(100) < 20, (np.arange(100) >= 10) & (np.arange(100) < 29)
    test = Test(RISK / 0.8, 5)
    difference = paired_difference(*(dict.fromkeys(range(5), score_of(wrong)) for wrong in (a, b)), test)
    assert difference.high - 1 == pytest.approx(1.984 * 100 * np.std(a.astype(int) - b, ddof=1) / 10, rel=1e-3)
    assert difference.seeds_to_bound(2, test) is None


def test_answering_with_the_largest_class_cannot_win_on_balanced_data():
    always_first = score_of(np.arange(100) >= 95, (95, 0, 5), balanced=True)
    assert always_first.error == guessing_error((95, 0, 5), True) == 50
    assert always_first.recalls() == [100, None, 0]


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.tuples(*[st.integers(0, 4)] * n), min_size=1, max_size=25)))
def test_the_front_agrees_with_brute_force(rows):
    beaten = [any(other != row and all(map(int.__le__, other, row, strict=True)) for other in rows) for row in rows]
    assert (~is_front(np.array(rows, float))).tolist() == beaten
