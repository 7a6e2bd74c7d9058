from dataclasses import replace
from itertools import combinations
from statistics import median

import numpy as np
import optuna
import pytest

from benchmarks.stubs import StubRunner, next_trial, simulate, stub_score, stub_settings
from nas.sampling.aims import costs_that_count
from nas.sampling.candidates import Candidates, as_proposal
from nas.sampling.error_model import ErrorModel
from nas.sampling.expected_improvement import MIN_DISTANCE
from nas.sampling.proposals import Proposer
from nas.sampling.sampler import FrontSampler
from nas.stats.fronts import hypervolume
from nas.storage.studies.points import matrix, useful
from nas.storage.studies.settings import Limits
from nas.training.evaluation import Outcome
from search_spaces.shapes import CIFAR_SHAPE
from search_spaces.space import load_space
from search_spaces.wiring import count_links
from tests.conftest import FIXTURES
from tests.studies import keys, run_stubbed
from tests.training.test_training import model_of

TINY_SPACE = FIXTURES / "tiny.toml"


def test_the_pins_come_first_and_then_the_interpolations_without_the_twin():
    study = simulate(stub_settings(load_space("connectivity")), 9)
    assert [point.pinned for point in study.points] == [True] * 3 + [False] * 6
    assert [count_links(point.architecture.blocks[2].sources) for point in study.points[:8]] == [
        79,
        54,
        32,
        66,
        61,
        49,
        40,
        24,
    ]


@pytest.mark.parametrize("sampler", ["front", "tpe", "nsga2", "random"])
def test_no_architecture_is_trained_twice_and_a_resume_repeats_nothing(sampler):
    before, _ = run_stubbed(12, space=TINY_SPACE, sampler=sampler)
    after, _ = run_stubbed(24, space=TINY_SPACE, sampler=sampler)
    assert keys(after)[:12] == keys(before)
    assert len(set(keys(after))) == len(keys(after)) == 24


@pytest.mark.parametrize(("sampler", "kind"), [("tpe", optuna.samplers.TPESampler), ("gp", optuna.samplers.GPSampler)])
def test_a_pin_from_outside_the_space_leaves_stock_samplers_their_search_space(monkeypatch, sampler, kind):
    study, sizes = simulate(stub_settings(load_space(TINY_SPACE)), 12), []
    infer = kind.infer_relative_search_space

    def spy(self, memory, trial):
        sizes.append(len(optuna.search_space.intersection_search_space(memory.trials)))
        return infer(self, memory, trial)

    monkeypatch.setattr(kind, "infer_relative_search_space", spy)
    next_trial(Proposer(study.settings.model_copy(update={"sampler": sampler})), study)
    assert not study.attempts[0].params
    assert set(sizes) == {len(study.settings.space.variables)}


def test_nsga2_keeps_its_generations_across_a_resume():
    run_stubbed(15, space=TINY_SPACE, sampler="nsga2")
    study, _ = run_stubbed(25, space=TINY_SPACE, sampler="nsga2")
    assert list(study.attempts[-1].sampler_notes.values()) == [2]


def test_the_default_sampler_beats_random_draws():
    def volume(sampler, seed):
        study = simulate(stub_settings(load_space(TINY_SPACE), sampler=sampler, seed=seed), 12)
        return hypervolume(matrix(study.points, study.settings.objectives), np.array([90, 20, 1e6]))

    assert median(volume("front", seed) for seed in range(2)) > max(volume("random", seed) for seed in range(3))


def test_no_two_workers_get_near_twins():
    study = simulate(stub_settings(load_space("compact")), 10)
    proposer = Proposer(study.settings.model_copy(update={"sampler": "front"}))
    for _ in range(4):
        study = replace(study, attempts=[*study.attempts, next_trial(proposer, study)])
    running = [as_proposal(trial.candidate).features for trial in study.attempts[-4:]]
    assert min(np.linalg.norm(a - b) for a, b in combinations(running, 2)) > MIN_DISTANCE


def test_the_default_sampler_works_in_a_plain_optuna_study():
    candidates = Candidates(load_space(TINY_SPACE), 10, CIFAR_SHAPE)
    study = optuna.create_study(
        sampler=FrontSampler(candidates, ("error", "params"), guessing_error=90), directions=["minimize"] * 2
    )
    for _ in range(5):
        trial = study.ask(candidates.distributions)
        candidate = candidates.proposal(trial.params).candidate
        study.tell(
            trial, [StubRunner().outcome(model_of(candidate.architecture), 0).score.error, candidate.costs.params]
        )
    assert len({candidates.proposal(trial.params).candidate.key for trial in study.trials}) == 5


@pytest.mark.parametrize("sampler", ["front", "random"])
@pytest.mark.parametrize(("cost", "limit"), [("params", 40_000), ("macs", 3e6), ("latency", 12)])
def test_a_candidate_over_a_limit_is_never_trained_and_uses_up_no_trial(sampler, cost, limit):
    trained = []

    class Counting(StubRunner):
        def outcome(self, model, seed):
            trained.append(model.key)
            return super().outcome(model, seed)

    study, reason = run_stubbed(7, runner=Counting(), sampler=sampler, limits=Limits(**{cost: limit}))
    assert (len(study.trials), len(trained), reason) == (7, 7, None)
    assert [point.values[cost] > limit for point in study.points] == [False] * 4 + [True] * 3
    assert [study.exclusion(point) for point in study.points[-3:]] == ["over a limit"] * 3


@pytest.mark.parametrize("objectives", [("error",), ("error", "macs"), ("error", "latency", "params", "macs")])
def test_other_objectives(objectives):
    study, _ = run_stubbed(5, space=TINY_SPACE, sampler="front", objectives=objectives)
    assert study.front[0].error == min(point.error for point in study.points)
    assert len(objectives) > 1 or len(study.front) == 1


@pytest.mark.parametrize("sampler", ["front", "tpe"])
def test_a_space_with_nothing_new_left_ends_the_search(tmp_path, sampler):
    (space := tmp_path / "few.toml").write_text("pins = []\n[all_blocks]\nlayers = [1, 3]\nwiring = ['dense', 'chain']")
    study, reason = run_stubbed(10, space=space, sampler=sampler)
    assert len(study.trials) == 3  # With one layer, dense and chain are the same graph.
    assert "nothing new" in reason


def test_trials_neither_crowd_at_one_cost_nor_go_to_useless_networks():
    def outcome_of(model, _):
        """Errors that hardly rise as networks shrink, until they rise steeply."""
        return Outcome(score=stub_score(min(85, 8 + 2 * (1.2e7 / model.costs.macs) ** 2)))

    study = simulate(
        stub_settings(load_space("compact"), sampler="front", objectives=("error", "macs")), 30, outcome_of
    )
    macs = np.sort([point.values["macs"] for point in study.points])
    assert (np.searchsorted(macs, 1.06 * macs, "right") - np.arange(30)).max() <= 4
    assert len(useful(study.points)) >= 27


def test_a_higher_rung_corrects_what_the_first_says():
    features = np.column_stack([np.linspace(0, 4, 12), np.zeros((12, 3))])
    first, later = 30 + features[:, 0], 15 - 2 * features[:, 0]
    errors = [(first[n], later[n])[: 1 + n % 2] for n in range(12)]
    assert ErrorModel(features, errors, 90).predict(features[2:-1])[0] == pytest.approx(later[2:-1], rel=0.1)


def test_under_a_limit_most_later_choices_fill_in_the_front_of_the_main_cost():
    objectives, limit = ("error", "latency", "params"), Limits(macs=1e7)
    choices = [costs_that_count(objectives, limit, number, 15) for number in range(30)]
    assert (choices[:15].count([]), choices[:15].count([0])) == (10, 5)
    assert (choices[15:].count([]), choices[15:].count([0]), choices[15:].count([0, 1])) == (3, 9, 3)
    assert costs_that_count(("error", "params", "macs"), limit, 2, 15) == [1]
    assert costs_that_count(objectives, Limits(), 0, 15) == [0, 1]


def test_choices_that_a_space_repeats_are_not_passed_over_for_the_rare_ones():
    """They are 46% of all draws. By the expected gain alone they got 0 to 2 of these trials."""
    study = simulate(stub_settings(load_space("compact"), sampler="front", pins=()), 20)
    usual = {"layer": "separable", "join": "add", "wiring": "dense"}
    assert sum(usual.items() <= trial.params.items() for trial in study.trials) >= 8
