import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nas.stats.comparison import Comparison
from nas.stats.fronts import is_front
from nas.stats.scores import Score, guessing_error

IMAGES = 2000


def score_of(wrong, counts=None, balanced=False):
    return Score.of(wrong, np.zeros(len(wrong)), counts or (len(wrong),), balanced)


def seeds_of(random, difficulty, error, seeds, noise=0.01):
    """A network that finds the same images hard on every seed, as real ones do, with quirks of its own."""
    quirks = np.where(random.random(IMAGES) < 0.3, random.random(IMAGES), difficulty)
    return {seed: score_of(quirks < error + random.normal(0, noise)) for seed in range(seeds)}


def claims(errors, seeds, repeats=300):
    random, count = np.random.default_rng(0), 0
    for _ in range(repeats):
        difficulty = random.random(IMAGES)
        scores = {str(n): seeds_of(random, difficulty, error, seeds) for n, error in enumerate(errors)}
        comparison = Comparison(scores, comparisons=len(errors) - 1)
        count += any(comparison.difference(name, "0").is_clear for name in list(scores)[1:])
    return count / repeats


@pytest.mark.parametrize("seeds", [2, 10])
def test_equal_networks_get_a_winner_no_more_often_than_the_level_allows(seeds):
    assert claims([0.3] * 4, seeds) <= 0.07


def test_a_real_difference_is_found():
    assert claims([0.3, 0.3, 0.3, 0.2], 2, repeats=50) > 0.9


def test_one_seed_settles_nothing():
    scores = {"a": {0: score_of(np.ones(99, bool))}, "b": {0: score_of(np.zeros(99, bool))}}
    difference = Comparison(scores, 1).difference("a", "b")
    assert (difference.mean, difference.is_clear) == (100, False)


def test_no_number_of_seeds_makes_up_for_too_few_images():
    a, b = np.arange(100) < 20, (np.arange(100) >= 10) & (np.arange(100) < 29)
    scores = {name: dict.fromkeys(range(5), score_of(wrong)) for name, wrong in (("a", a), ("b", b))}
    difference = Comparison(scores, 1).difference("a", "b")
    assert difference.margin == pytest.approx(1.984 * 100 * np.std(a.astype(int) - b, ddof=1) / 10, rel=1e-3)
    assert difference.seeds_needed is None


def test_answering_with_the_largest_class_cannot_win_on_balanced_data():
    always_first = score_of(np.arange(100) >= 95, (95, 0, 5), balanced=True)
    assert always_first.error == guessing_error((95, 0, 5), True) == 50
    assert always_first.recalls() == [100, None, 0]


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.tuples(*[st.integers(0, 4)] * n), min_size=1, max_size=25)))
def test_the_front_agrees_with_brute_force(rows):
    beaten = [any(other != row and all(map(int.__le__, other, row)) for other in rows) for row in rows]
    assert (~is_front(np.array(rows, float))).tolist() == beaten
