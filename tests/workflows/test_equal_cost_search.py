"""Searches with --at-macs."""

from pathlib import Path

import pandas as pd
import pytest

import nas
from benchmarks.stubs import STUB_DATA, stub_ladder
from nas.reporting.ranking import rank_networks
from nas.sampling.rivals import RANKED_TRIALS, nominate, recommend
from nas.workflows.options import SearchRequest
from nas.workflows.searching.pins import WantedPins
from search_spaces.space import load_space
from tests.conftest import FIXTURES, TINY, TINY_FLAGS
from tests.studies import read, run_stubbed

OWN_MODEL = """
from torch import nn

def make(num_classes):
    return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.MaxPool2d(32), nn.Flatten(), nn.Linear(8, num_classes))
"""


def test_trials_and_copies_of_the_pins_have_one_cost_and_the_study_keeps_it(cli):
    line = ["search", *TINY_FLAGS, "--at-macs", "300k", "--pin", "shortnet2-43", "--trials", 4]
    status, output = cli(*line)
    assert status == cli(*line)[0] == 0
    assert "Every network is scaled to 300k MACs." in output
    assert cli("search", "--study", "tiny-digits", "--trials", 5)[0] == 0
    table = pd.read_csv("studies/tiny-digits/trials.csv")
    assert table.macs.tolist() == pytest.approx([3e5] * 5, rel=0.03)
    assert table.name[table.pinned].tolist() == ["small@300k", "shortnet2-43@300k"]
    assert read().settings.objectives == ("error",)
    for options in ({"study": "tiny-digits", "at_macs": 4e5}, TINY):
        with pytest.raises(nas.InputError, match=r"--at-macs: 300,000 in the study, (400,000|none) now"):
            nas.run_search(**options)


def test_the_wiring_space_needs_no_option_and_takes_another_cost():
    assert load_space("wiring").at_macs
    options = TINY | {"space": "wiring", "at_macs": "200k", "epochs": 0.1, "confirm": 2, "trials": 2}
    study = nas.run_search(**options).study
    assert [pin.name for pin in study.settings.pins] == ["chain", "densenet", "shortnet1", "shortnet2", "resnet"]
    assert {row.point.name for row in rank_networks(study)} == {"chain", "densenet"}
    assert nas.run_search(**options).study.settings == study.settings


def test_the_pins_and_the_most_accurate_trials_are_confirmed_at_the_top_rung_and_have_no_rivals():
    study, _ = run_stubbed(16, space="wiring", objectives=("error",), confirm=2, **stub_ladder(1, 4))
    searched = sorted((point for point in study.points_at(1) if not point.pinned), key=lambda point: point.error)
    pins = [point for point in study.points_at(1) if point.pinned]
    assert len(pins) == 5 and len(searched) > RANKED_TRIALS
    assert {row.point for row in rank_networks(study)} == {*pins, *searched[:RANKED_TRIALS]}
    assert {record.rung for record in study.confirmations} == {1}
    assert not any(nominate(study, pin) for pin in pins)
    assert recommend(study).point == rank_networks(study)[0].point


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_macs": "much"}, "--at-macs cannot be 'much'"),
        ({"at_macs": "1M", "max_macs": "2M"}, "neither limited nor an objective"),
        ({"space": "wiring", "objectives": "error,macs"}, "neither limited nor an objective"),
        ({"space": "wiring", "at_macs": 100}, "No widths bring .* within 3% of 100 MACs"),
        ({"at_macs": 100, "pins": [FIXTURES / "small.json"]}, "No widths bring small"),
    ],
)
def test_a_cost_that_makes_no_sense_is_refused_before_a_study_begins(options, message):
    with pytest.raises(nas.InputError, match=message):
        nas.run_search(**TINY | options)
    assert not Path("studies").exists()


def test_a_model_from_outside_is_pinned_only_at_its_own_cost():
    Path("plain_model.py").write_text(OWN_MODEL)
    request, space = SearchRequest(pins=["plain_model:make"], no_pins=True), load_space("wiring")
    wanted = WantedPins.of(request, space, None)
    with pytest.raises(nas.InputError, match=r"cannot be scaled to .* give --at-macs 2..k"):
        wanted.fitted(space, STUB_DATA)
    (pin,), _ = wanted.fitted(space.model_copy(update={"at_macs": 230e3}), STUB_DATA)
    assert pin.name == "plain_model:make"


def test_a_spaces_pin_that_does_not_suit_the_images_is_left_out_and_the_user_is_told(cli):
    Path("mine.toml").write_text(TINY["space"].read_text().replace("small.json", "baseline-43"))
    status, output = cli("search", *TINY_FLAGS, "--space", "mine.toml", "--image-size", 8, "--trials", 1)
    assert (status, read().settings.pins) == (0, ())
    assert "The space's pin baseline-43 is left out. Images of 8×8" in output
