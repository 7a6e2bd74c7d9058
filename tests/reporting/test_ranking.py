import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.stubs import simulate, stub_ladder, stub_settings
from nas.cli.results import show_search
from nas.reporting.contents import make_report
from nas.reporting.names import rule_settings
from nas.reporting.output import write_outputs
from nas.reporting.panels.effects import find_effects
from nas.reporting.ranking import rank_networks
from nas.sampling.rivals import recommend
from nas.stats.comparison import RISK
from nas.storage.studies.records import ConfirmationRecord
from nas.storage.studies.store import open_study
from nas.training.evaluation import Outcome
from nas.workflows.searching.search import SearchResult
from search_spaces.space import load_space
from search_spaces.wiring import Rule, wire
from tests.conftest import ROOT
from tests.stats.test_comparison import first, seeds_of


@pytest.fixture(scope="module")
def searched():
    return simulate(stub_settings(load_space("wiring"), planned_seeds=5, **stub_ladder(1, 4)), 7)


def confirmed(study, scores, rung=0):
    """`scores` are by seed, for each of the first trials."""
    records = [
        ConfirmationRecord(key=point.key, seed=seed, rung=rung, outcome=Outcome(score=score))
        for point, own in zip(study.points, scores, strict=False)
        for seed, score in own.items()
    ]
    return replace(study, records=[*study.records, *records])


def scores_with(errors, random, images=4000, seeds=5):
    difficulty = random.random(images)
    return [seeds_of(random, difficulty, error / 100, seeds, noise=0.003) for error in errors]


def test_fresh_seeds_order_the_rows_and_say_which_could_be_best(searched):
    rows = rank_networks(confirmed(searched, scores_with([50, 20.2, 30, 40, 20], np.random.default_rng(0))))
    assert {row.point.name for row in rows if row.could_be_best} == {"resnet", "densenet"}
    assert [(row.rank, row.point.name, row.wiring, row.seeds) for row in rows[2:]] == [
        (3, "shortnet1", "parity wiring, 84 links, concatenated", 5),
        (4, "shortnet2", "power-of-two wiring, 60 links, concatenated", 5),
        (5, "chain", "chain wiring, 27 links", 5),
    ]
    for row, gap in zip(rows[2:], (10, 20, 30), strict=True):
        assert gap - 5 < row.low < gap < row.high < gap + 5
        assert row.behind == pytest.approx(row.error - rows[0].error)
    assert rows[0].high > 0 == rows[0].behind  # The first is not known to be the best.


def test_the_first_of_the_ranking_is_recommended_and_not_the_luckiest_of_the_search(searched):
    searched = replace(searched, settings=searched.settings.model_copy(update={"objectives": ("error",)}))
    luckiest = recommend(searched).point
    errors = [40 if point.key == luckiest.key else 20 + number for number, point in enumerate(searched.points)]
    study = confirmed(searched, scores_with(errors, np.random.default_rng(0)), luckiest.rung)
    assert recommend(study) == (rank_networks(study)[0].point, "it ranks first at 10M MACs")
    assert recommend(study).point.key != luckiest.key
    assert next(iter(make_report(study).views[0].plots.figures)) == "Latency"  # All have the same MACs.


def test_a_clear_winner_is_the_only_one_that_could_be_best(searched):
    winner, other = rank_networks(confirmed(searched, scores_with([40, 20], np.random.default_rng(0))))
    assert (winner.point.name, winner.low, winner.high, other.could_be_best) == ("densenet", 0, 0, False)


@pytest.mark.parametrize("errors", [[30] * 7, [30, 30, 30.5, 31, 33, 36, 45]], ids=["all equal", "spread"])
def test_all_intervals_of_a_ranking_hold_together(searched, errors):
    random, wrong, rankings = np.random.default_rng(1), 0, 80
    gaps = {point.key: error - min(errors) for point, error in zip(searched.points, errors, strict=True)}
    for _ in range(rankings):
        rows = rank_networks(confirmed(searched, scores_with(errors, random, images=500)))
        assert len(rows) == len(errors)
        wrong += any(not row.low <= gaps[row.point.key] <= row.high for row in rows)
    assert wrong / rankings <= RISK


def test_nothing_is_ranked_on_one_seed_or_at_unequal_costs(searched):
    scores = scores_with([40, 20], np.random.default_rng(0))
    assert rank_networks(searched) == rank_networks(confirmed(searched, [scores[0], first(scores[1], 1)])) == []
    unscaled = searched.settings.model_copy(update={"space": load_space("connectivity")})
    assert rank_networks(confirmed(replace(searched, settings=unscaled), scores)) == []


def test_networks_without_a_shared_seed_are_not_told_apart(searched):
    worse, better = scores_with([40, 20], np.random.default_rng(0))
    rows = rank_networks(confirmed(searched, [first(worse, 2), {seed: better[seed] for seed in (3, 4)}]))
    assert [(row.low, row.high) for row in rows] == [(0, 100)] * 2


def test_the_highest_rung_with_two_confirmed_networks_is_ranked_alone(searched):
    random = np.random.default_rng(0)
    lower = confirmed(searched, scores_with([40, 30, 20], random))
    assert [row.point.rung for row in rank_networks(confirmed(lower, scores_with([10], random), 1))] == [0] * 3
    assert [row.point.rung for row in rank_networks(confirmed(lower, scores_with([10, 9], random), 1))] == [1] * 2


def test_the_ranking_takes_the_place_of_the_verdicts_on_the_page_and_in_the_terminal(searched, open_page, capsys):
    assert "No ranking yet" in open_page(searched).inner_text("#verdicts")
    study = confirmed(searched, scores_with([40, 20], np.random.default_rng(0)))
    page = open_page(study)
    best, behind = page.locator("#verdicts .ranked").all_inner_texts()
    assert re.fullmatch(r"1\. densenet \S+% could be the best", best)
    assert re.fullmatch(r"2\. chain \S+% at least 1\d\.\d\d points behind", behind)
    assert page.locator("[data-name=ranking] td[data-column=network]").all_text_contents() == ["densenet", "chain"]
    page.locator("#verdicts .ranked button").last.click()
    assert "chain" in page.inner_text("#network h2")
    show_search(SearchResult(study, None, None))
    printed = capsys.readouterr().out
    assert re.search(r"2 +chain +chain wiring, 27 links", printed)
    assert "No rival" not in printed


def test_the_page_opens_on_the_errors_that_were_ranked(searched, open_page):
    assert open_page(searched).locator("#views :checked").get_attribute("aria-label").startswith("Search")
    study = confirmed(searched, scores_with([40, 20], np.random.default_rng(0)))
    assert open_page(study).locator("#views :checked").get_attribute("aria-label").startswith("Confirmed")


def test_the_ranking_is_a_table_in_the_studys_folder(searched):
    study = confirmed(searched, scores_with([40, 20], np.random.default_rng(0)))
    write_outputs(study)
    table, rows = pd.read_csv(study.location.ranking), rank_networks(study)
    assert table.name.tolist() == ["densenet", "chain"]
    assert table.behind_low.tolist() == pytest.approx([row.low for row in rows], abs=1e-4)
    assert table.behind_high.tolist() == pytest.approx([row.high for row in rows], abs=1e-4)
    assert not study.location.verdicts.exists()


def test_the_settings_shown_for_a_found_wiring_give_its_links_again():
    shutil.copytree(ROOT / "studies" / "reference-wiring", "studies/copy", ignore=shutil.ignore_patterns("READ-ONLY"))
    with open_study("copy", None) as opened:
        study = opened.read()
    shown = {point: rule_settings(study.settings.space, point)[0] for point in study.points}
    assert sum(map(bool, shown.values())) > 30
    for point, text in shown.items():
        if text:
            numbers = {name: json.loads(value) for name, value in re.findall(r"(\w+) ([\d.]+)", text)}
            assert wire(Rule(**numbers, input="with input" in text), 8) == point.architecture.blocks[0].sources
    best = rank_networks(study)[0]
    assert best.wiring == f"{rule_settings(study.settings.space, best.point)[0]}, 39 links, concatenated"
    assert [effect.setting for effect in find_effects(study) if "density" in effect.setting] == ["density"]
