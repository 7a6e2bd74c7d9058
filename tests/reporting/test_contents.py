import json
import re
from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import pandas as pd
import pytest
from scipy.stats import spearmanr

from nas.cli.results import show_search
from nas.reporting.contents import make_report
from nas.reporting.exhibits import distinct, slugs
from nas.reporting.figures.pareto import Cost, staircase
from nas.reporting.findings import Findings
from nas.reporting.output import write_outputs
from nas.reporting.page_data import page_data
from nas.reporting.panels.effects import find_effects
from nas.reporting.panels.progress import hypervolume_progress
from nas.reporting.panels.ranks import ranks_panel
from nas.reporting.tables import difference_rows, error_rows
from nas.storage.studies.settings import Limits
from nas.workflows.searching.search import SearchResult
from search_spaces.widths import widen
from tests.reporting.made_up import confirmed, retrained, with_errors, with_outside_trial


def test_the_staircase_and_the_path(connectivity):
    view, cost = make_report(connectivity).views[0], Cost("Latency", connectivity.latencies[connectivity.setup])
    steps = staircase(view.marks, cost)
    assert [mark.error for mark in steps] == sorted((mark.error for mark in steps), reverse=True)
    for mark in view.marks:
        assert any(step.error <= mark.error and cost.of(step) <= cost.of(mark) for step in steps)
    front, path = view.plots.figures["Latency"].data[:2]
    assert front["y"][:-1] == [mark.error for mark in steps]
    assert path["y"] == [connectivity.point(number).error for number in (0, 3, 4, 1, 5, 6, 2, 7)]


def test_a_setting_that_only_adds_cost_does_not_seem_to_matter(connectivity):
    effects = find_effects(connectivity)
    # The stub's errors follow the MACs alone, and those follow the first block's density most.
    assert effects[0].setting == "block1 density"
    assert all(abs(effect.error) < effect.chance for effect in effects)
    densities = [effects[0].values[point.key] for point in connectivity.points]
    assert spearmanr(densities, [point.error for point in connectivity.points]).statistic < -0.5


def test_the_hypervolume_grows(connectivity):
    progress = hypervolume_progress(connectivity)
    assert progress == sorted(progress, key=lambda point: point[::-1])
    assert progress[-1][1] > progress[0][1]


def test_published_figures_stand_in_a_table_of_their_own(connectivity):
    (table,) = make_report(connectivity).panels[-1].exhibits
    assert (table.rows[0]["network"], table.rows[0]["CIFAR-10 error %"]) == ("baseline-43", "14.00")


def test_ranks_are_among_the_networks_that_climbed(ladder):
    figures = ranks_panel(Findings(ladder)).exhibits
    assert len(figures) == 2
    for rung, figure in enumerate(figures, 1):
        before, after = ({point.key: point.error for point in ladder.points_at(at)} for at in (rung - 1, rung))
        kept = [(before[a] - before[b]) * (after[a] - after[b]) >= 0 for a, b in combinations(after, 2)]
        assert figure.title == f"{len(after)} networks: {sum(kept) / len(kept):.0%} of their pairs kept their order"
        drawn = {
            key: rank
            for trace in figure.data
            for key, rank in zip(trace["customdata"][::3], trace["y"][::3], strict=True)
        }
        assert drawn == {key: 1 + sum(before[other] < before[key] for other in after) for key in after}


def test_no_two_networks_views_or_files_share_a_name(few):
    first, second = (widen(few.point(4).architecture, factor).named("trial 4") for factor in (2, 3))
    study = retrained(few, {4: 0.1, first: 0.1, second: 0.1}, 2)
    flipped = study.settings.model_copy(update={"data": study.settings.data.model_copy(update={"flips": True})})
    report = make_report(replace(study, records=retrained(replace(study, settings=flipped), {4: 0.1}, 1).records))
    for names in (report.networks, report.views, list(report.exhibits())):
        assert len({each.name for each in names}) == len(names)
    assert [len(view.marks) for view in report.views] == [8, 3, 1]
    assert distinct(["a", "a (2)", "a"]) == ["a", "a (2)", "a (3)"]
    assert slugs(["A/b", "a_B", "猫"]) == ["a-b", "a-b-2", "unnamed"]


def test_the_terminal_offers_no_useless_network_as_a_choice(few, capsys):
    cheapest = min(few.points, key=few.cost_of)
    assert cheapest in few.front and cheapest.error > 2 * few.front[0].error + 10
    show_search(SearchResult(few, None, None))
    output = capsys.readouterr().out
    assert few.front[0].name in output and cheapest.name not in output
    assert re.search(r"This leaves out \d cheaper networks? with over twice the best error", output)


def test_seeds_without_a_mistake_get_an_interval(few):
    (group,) = Findings(retrained(few, {0: 0, 4: 0}, 2)).retrained
    row, (difference,) = error_rows(group, {})[0], difference_rows(group, {})
    assert (row["error %"], row["at least"]) == ("0.00", "0.00")
    assert row["at most"].value == pytest.approx(100 * 3.69 / 5000, rel=0.01)  # Clopper and Pearson's, for no event.
    assert difference["at least"].value < 0 < difference["at most"].value


def test_the_table_has_a_row_for_each_trial(connectivity):
    write_outputs(study := with_errors(connectivity, {5: None}))
    table = pd.read_csv(study.location.table)
    assert (
        " ".join(table.columns[:10])
        == "trial name state pinned val_error latency_ms params macs train_seconds on_front"
    )
    assert table.loc[5, ["state", "note", "on_front"]].tolist() == ["failed", "out of memory", False]
    values = table[["val_error", "latency_ms", "params"]].dropna().to_numpy()
    beaten = [((values <= row).all(1) & (values < row).any(1)).any() for row in values]
    assert (~table.on_front.drop(5)).tolist() == beaten


def test_a_family_has_one_mark_in_every_plot(ladder):
    marks = defaultdict(set)
    for figure in (each for view in make_report(ladder).views for each in view.plots.figures.values()):
        for trace in (each for each in figure.data if "marker" in each):
            marks[trace.get("name", "").removesuffix(" wiring")].add(
                (trace["marker"]["symbol"], trace["marker"]["color"])
            )
    families = marks.keys() & Findings(ladder).families.values()
    assert len(families) > 1
    assert all(len(marks[family]) == 1 for family in families)


def test_a_few_timings_give_no_effect_on_latency_and_the_plot_says_what_it_lacks(connectivity):
    assert any(effect.latency for effect in find_effects(connectivity))
    study = replace(connectivity, records=connectivity.records[:2])
    assert not any(effect.latency for effect in find_effects(study))
    assert make_report(study).views[0].plots.figures["Latency"].title.endswith("without the 28 not timed yet")


def with_settings(study, **changes):
    return replace(study, settings=study.settings.model_copy(update=changes))


@pytest.mark.parametrize(
    "changes",
    [{"pins": ()}, {"objectives": ("error",)}, {"objectives": ("error", "params")}, {"limits": Limits(params=1)}],
    ids=str,
)
@pytest.mark.parametrize("is_timed", [False, True])
def test_any_study_gives_a_page_that_a_browser_can_read(ladder, changes, is_timed):
    records = [each for each in ladder.records if is_timed or each not in ladder.timings]
    study = replace(with_errors(with_outside_trial(ladder, 0), {39: None}), records=records)
    report = make_report(retrained(confirmed(with_settings(study, **changes), {0: 0.1, 5: 0.1}, 2), {5: 0.1}, 1))
    assert len(json.loads(json.dumps(page_data(report), allow_nan=False))["networks"]) == 40
    assert {"trials", "effects"} <= {each.name for each in report.exhibits()}


def test_whole_numbers_stay_whole_beside_an_empty_cell(few):
    write_outputs(study := with_outside_trial(few, 0))
    links = pd.read_csv(study.location.table, dtype=str, keep_default_na=False).links
    assert links[0] == "" and links[1:].str.isdecimal().all()


def test_a_study_of_failures_says_so(few):
    study = with_errors(few, dict.fromkeys(range(8)))
    assert make_report(study).answer == "There is no front: every trial that has ended has failed."


@pytest.mark.parametrize("seeds", [1, 2])
def test_a_view_speaks_of_intervals_only_if_it_has_any(few, seeds):
    view = make_report(confirmed(few, {0: 0.08, 5: 0.06}, seeds)).views[1]
    texts = view.note, view.tables[0].title, view.plots.figures["Latency"].caption
    assert ["95%" in text for text in texts] == [seeds > 1] * 3


@pytest.mark.parametrize(
    ("changes", "decides"), [({}, True), ({"objectives": ("error",)}, False), ({"limits": Limits(macs=1e12)}, False)]
)
def test_the_margin_is_shown_only_where_it_decides_the_recommendation(few, changes, decides):
    report = make_report(with_settings(few, **changes))
    caveats = next(panel.facts for panel in report.panels if "Margin" in panel.facts)
    assert bool(report.views[0].plots.figures["MACs"].layout["shapes"]) == ("band" in caveats["Margin"]) == decides
