import pytest

import nas
from benchmarks.stubs import STUB_DATA, stub_settings
from nas.storage.studies.settings import Limits
from nas.workflows.options import SearchRequest
from nas.workflows.searching.budgets import NetworkSizes, choose_ladder, default_seeds
from search_spaces.space import load_space
from tests.conftest import TINY, TINY_FLAGS

CIFAR = STUB_DATA.model_copy(update={"official": True})


def ladder_of(space, is_cpu, stored=None, limits=None, **options):
    space = load_space(space)
    sizes = NetworkSizes.of(space, stub_settings(space).pins, limits or Limits(), CIFAR)
    return choose_ladder(SearchRequest(**options), space, sizes, CIFAR, 40_000, is_cpu, stored), sizes


@pytest.mark.parametrize(
    ("space", "limits", "is_cpu", "epochs", "seeds"),
    [
        ("connectivity", None, False, [1, 4, 16], 5),
        ("connectivity", None, True, [0.2048], 7),
        ("compact", None, True, [0.2048, 0.8192], 4),
        ("compact", Limits(macs=8e6), True, [0.2048, 0.8192, 3.2768], 4),
    ],
)
def test_the_defaults_follow_the_device_and_the_size_of_the_networks(space, limits, is_cpu, epochs, seeds):
    ladder, sizes = ladder_of(space, is_cpu, limits=limits)
    assert ([budget.epochs for budget in ladder], default_seeds(sizes, 50, len(ladder), is_cpu)) == (epochs, seeds)


def test_a_laptops_study_keeps_its_rung_on_a_gpu_and_gets_further_ones_at_full_resolution():
    (first,), _ = ladder_of("connectivity", True)
    stored = stub_settings(load_space("connectivity"), budget=first)
    assert ladder_of("connectivity", False, stored)[0] == [first]
    ladder, _ = ladder_of("connectivity", False, stored, epochs="0.2,4,16")
    assert [(each.epochs, each.half_resolution) for each in ladder] == [(0.2048, True), (4, False), (16, False)]


def test_a_few_trials_are_not_confirmed_until_the_study_grows():
    options = TINY | {"confirm": None, "epochs": 0.05, "no_pins": True, "sampler": "random"}
    assert not nas.run_search(**options, trials=9).study.confirmations
    study = nas.run_search(**options, trials=10).study
    assert (study.settings.confirm, study.settings.planned_seeds) == (7, 7)


def test_a_search_announces_only_the_work_that_it_has_to_do(cli):
    def announced(*options):
        return next(line for line in cli("search", *TINY_FLAGS, *options)[1].splitlines() if "to go" in line)

    assert announced("--trials", 2).startswith("2 of 2 trials to go: about ")
    assert announced("--trials", 2) == "0 of 2 trials to go."
    assert announced("--trials", 2, "--confirm", 1).startswith("0 of 2 trials to go, and up to 2 trainings to confirm")


@pytest.mark.parametrize(("dataset", "images"), [("digits", [2048, 8192]), ("my/digits", [8192, 32_768])])
def test_only_the_built_in_digits_get_shorter_rungs(dataset, images):
    ladder, _ = ladder_of("compact", True, dataset=dataset)
    assert [round(budget.epochs * 40_000) for budget in ladder] == images
