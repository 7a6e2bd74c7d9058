"""The report in a browser."""

import json
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import nas
from benchmarks.stubs import simulate, stub_settings
from nas.reporting.contents import make_report
from nas.reporting.output import write_outputs
from nas.reporting.page import render
from nas.sampling.rivals import pick
from search_spaces.architecture import Architecture, Block
from search_spaces.presets import resolve_architecture
from search_spaces.space import load_space
from search_spaces.widths import widen
from search_spaces.wiring import FAMILIES, wire
from tests.conftest import FIXTURES, ROOT, TINY
from tests.image_sets import noise
from tests.reporting.conftest import settled
from tests.reporting.made_up import HOSTILE, confirmed, retrained, with_errors

PLOT = "#view-plot .plot"


def show_view(page, name):
    page.locator("#views").get_by_role("radio", name=name).first.check()
    return settled(page)


def labels(page):
    return sorted(page.locator(f"{PLOT} .annotation-text").all_text_contents())


def boxes(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(each => each.getBoundingClientRect().toJSON())")


def overlap(a, b):
    return min(a["right"], b["right"]) > max(a["left"], b["left"]) and min(a["bottom"], b["bottom"]) > max(
        a["top"], b["top"]
    )


def is_inside(inner, outer):
    return all(inner[side] >= outer[side] - 1 for side in ("left", "top")) and all(
        inner[side] <= outer[side] + 1 for side in ("right", "bottom")
    )


def place_of(page, key):
    """Of a network's mark in the window."""
    page.emulate_media(reduced_motion="reduce")  # A smooth scroll would move it on after it was measured.
    page.locator(PLOT).scroll_into_view_if_needed()
    box = page.locator(f"{PLOT} .scatterlayer .point").evaluate_all(
        "(all, key) => all.find(each => each.__data__.data === key).getBoundingClientRect().toJSON()", key
    )
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_mark(page, key, name):
    page.mouse.move(*(place := place_of(page, key)))
    expect(page.locator(f"{PLOT} .hovertext")).to_contain_text(name)
    page.mouse.click(*place)
    page.wait_for_timeout(400)  # Or the next would make it a double click.


def row(page, table, name):
    return (
        page.locator(f"[data-name$={table}] tbody tr").filter(has=page.get_by_role("cell", name=name, exact=True)).first
    )


def saved(page, figure):
    with page.expect_download() as download:
        figure.get_by_role("button", name="Save SVG").click()
    texts = ElementTree.parse(download.value.path()).iterfind(".//{*}text")
    return download.value.suggested_filename, " ".join(
        " ".join(part for each in texts for part in each.itertext()).split()
    )


@pytest.mark.parametrize("name", ["reference-connectivity"])
def test_a_report_in_the_checkout_opens_with_its_command_and_its_verdicts(open_page, name):
    page = open_page((ROOT / "reports" / f"{name}.html").read_text())
    expect(page.locator("#answer .command code")).to_have_text(
        re.compile(rf"python -m nas.retrain --study {name} --trial \d+")
    )
    verdicts = pd.read_csv(ROOT / "studies" / name / "verdicts.csv").verdict
    assert page.locator("#verdicts .badge").all_text_contents() == verdicts.tolist()


def test_the_checkouts_report_at_equal_cost_recommends_the_first_of_its_ranking(open_page):
    page = open_page((ROOT / "reports" / "reference-wiring.html").read_text())
    trials = pd.read_csv(ROOT / "studies" / "reference-wiring" / "trials.csv", index_col="trial")
    expect(page.locator("#answer .command code")).to_have_text(
        f"python -m nas.retrain --study reference-wiring --trial {trials.confirmed_error.idxmin()}"
    )


def test_the_first_screen_has_the_answer_the_verdicts_and_the_plot_under_the_same_names(ladder, open_page):
    study = confirmed(ladder, {point.trial.number: 0.1 for point in ladder.points if point.pinned})
    page, findings = open_page(study), make_report(study).findings
    screen = {"left": 0, "top": 0, "right": 1280, "bottom": 800}
    shown = boxes(page, f"#answer, #verdicts summary, {PLOT}")
    assert len(shown) == 2 + len(study.settings.pins)
    assert all(is_inside(box, screen) for box in shown)
    assert page.locator(f"{PLOT} .scatterlayer .point").count() == len(study.trials)

    recommended = pick(study, "recommended")
    rivals = {verdict.rival.label for verdict in findings.verdicts if verdict.rival}
    assert rivals and all(rival in page.inner_text("#verdicts") for rival in rivals)
    assert labels(page) == sorted(
        {recommended.label, study.front[0].label, *rivals, *(pin.name for pin in study.settings.pins)}
    )
    assert page.inner_text("#answer .name") == page.inner_text("#network-name") == recommended.label
    assert "within 1 point" in page.inner_text("#answer")
    assert page.text_content("#answer .command code") == study.location.retrain_command(recommended.trial.number)
    page.click("#answer .command button")
    assert page.inner_text("#answer .command button") == "Copied"

    expect(page.locator("#method .facts")).to_be_hidden()
    page.click("#terms-and-caveats summary")
    expect(page.get_by_text(f"Here that is {pick(study, 'knee').label}.")).to_be_visible()


def test_each_rung_has_its_view_and_a_click_there_shows_that_rung(ladder, open_page):
    page, point = open_page(ladder), ladder.front[0]
    for rung, length in enumerate(("1 epoch", "4 epochs", "16 epochs")):
        show_view(page, f"Search: {length}")
        points = {each.key: each for each in ladder.points_at(rung)}
        assert page.locator(f"{PLOT} .scatterlayer .point").count() == len(points)
        page.locator(f"{PLOT} .annotation-text-g", has_text=pick(ladder, "recommended").label).click()
        error = points[pick(ladder, "recommended").key].error
        expect(page.locator("#result")).to_contain_text(f"{error:.2f}% validation error after {length}")
    assert page.locator("#ranks-between-rungs .plot .scatterlayer").count() == 2
    assert f"{point.error:.2f}" == row(page, "trials", point.label).locator("[data-column$='16 epochs']").inner_text()


def test_a_click_opens_the_network_and_the_run_that_was_clicked(few, open_page):
    wider, preset = widen(few.point(5).architecture, 2), resolve_architecture("compact-tiny")
    study = retrained(few, {0: 0.09, 5: 0.07, wider: 0.04, preset: 0.12}, 2)
    study = retrained(study, {0: 0.2, 5: 0.3}, 1, epochs=2)
    page, fifth = open_page(study), few.point(5)

    def shows(name, key, epochs, seed=0):
        (run,) = (run for run in study.runs if (run.key, run.epochs, run.seed) == (key, epochs, seed))
        expect(page.locator("#network-name")).to_have_text(name)
        expect(page.locator("#result")).to_contain_text(f"{run.score.error:.2f}% test error after {epochs} epochs")

    show_view(page, "Retrained: test, 16 epochs")
    assert fifth.name not in page.inner_text("#view-tables") + "".join(labels(page))
    for name, network in ((wider.name, wider), ("compact-tiny", preset), ("trial 5", fifth.architecture)):
        click_mark(page, network.key, name)
        shows(name, network.key, 16)
        assert page.locator("#wiring .wired").first.locator("figure").count() == len(network.blocks)
    page.locator("#training").get_by_role("radio", name="seed 1").check()
    shows("trial 5", fifth.key, 16, 1)
    for table, name, key in (("errors", "compact-tiny", preset.key), ("differences", wider.name, wider.key)):
        row(page, table, name).click()
        shows(name, key, 16)
    show_view(page, "Retrained: test, 2 epochs")
    row(page, "errors", "trial 5").click()
    shows("trial 5", fifth.key, 2)


def test_a_verdict_does_not_contradict_the_retrained_view(few, open_page):
    study = confirmed(few, {0: 0.08, 5: 0.06})
    assert open_page(study).locator("#verdicts .badge").first.inner_text() == "beaten"
    page = show_view(open_page(retrained(study, {0: 0.05, 5: 0.09}, 1)), "Retrained")
    assert page.locator("#verdicts .badge").first.inner_text() == "can't tell"
    page.locator("#verdicts summary").first.click()
    pins, rivals = page.locator("#view-tables td[data-column='error %']").all_text_contents()
    assert f"trial 5 had {rivals}% test error against {pins}%" in page.inner_text("#verdicts")


def assert_readable(page, names):
    ticks, named = boxes(page, f"{PLOT} .xtick text"), boxes(page, f"{PLOT} .annotation-text")
    texts = page.locator(f"{PLOT} .xtick text").all_text_contents()
    assert len(set(texts)) == len(texts) >= 2
    assert set(labels(page)) >= set(names)
    assert all(is_inside(box, boxes(page, PLOT)[0]) for box in named)
    assert not any(overlap(*pair) for pair in combinations(ticks, 2)), texts
    assert not any(overlap(*pair) for pair in combinations(named, 2))


@pytest.mark.parametrize("cost", ["Latency", "Parameters"])
def test_ticks_and_names_survive_any_width_and_zoom(ladder, open_page, cost):
    page, pin = open_page(ladder), ladder.point(1)
    page.get_by_role("radio", name=f"Cost: {cost}").check()
    everyone = labels(settled(page))
    for width in (320, 400, 980, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert_readable(settled(page), everyone)
    whole = page.locator(f"{PLOT} .xtick text").all_text_contents()
    for _ in range(3):  # Each time the pin ends up in a corner.
        (x, y), (area,) = place_of(page, pin.key), boxes(page, f"{PLOT} .nsewdrag")
        across, down = (
            (1 if x < area["x"] + area["width"] / 2 else -1),
            (1 if y < area["y"] + area["height"] / 2 else -1),
        )
        page.mouse.move(x + 120 * across, y + 120 * down)
        page.mouse.down()
        page.mouse.move(x - 4 * across, y - 4 * down, steps=4)
        page.mouse.up()
        expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
        assert_readable(settled(page), [pin.name])
        assert page.locator(f"{PLOT} .xtick text").all_text_contents() != whole
    page.get_by_role("button", name="Reset zoom").click()
    assert settled(page).locator(f"{PLOT} .xtick text").all_text_contents() == whole


@pytest.mark.parametrize("view", ["Confirmed", "Retrained"])
def test_error_bars_stay_between_0_and_100(few, open_page, view):
    errors = {0: 0.02, 5: 0.97}
    page = show_view(open_page(retrained(confirmed(few, errors, 2, noise=0.02), errors, 2, noise=0.02)), view)
    traces = [each for each in page.eval_on_selector(PLOT, "plot => plot.data") if "error_y" in each]
    ends = [
        each["y"][0] + sign * each["error_y"][side][0]
        for each in traces
        for sign, side in ((-1, "arrayminus"), (1, "array"))
    ]
    assert min(ends) == pytest.approx(0) and max(ends) <= 100
    assert all(0 <= float(tick.replace("−", "-")) <= 100 for tick in page.locator(f"{PLOT} .ytick").all_text_contents())


def test_wirings_of_unequal_depth_differ_and_show_their_joins(open_page):
    def network(name, *blocks):
        wired = tuple(
            Block(sources=wire(FAMILIES[rule], layers), join=join, transition=8) for rule, layers, join in blocks
        )
        return Architecture(name=name, blocks=wired, head="pool")

    shallow = network("shallow", ("densenet", 2, "add"))
    deep = network("deep", ("chain", 4, "gate"), ("chain", 2, "concat"))
    page = open_page(simulate(stub_settings(load_space("compact"), pins=(shallow, deep)), 2))
    row(page, "trials", "shallow").click()
    assert page.locator("#wiring h4").all_inner_texts() == [
        "shallow 6 links, of which deep lacks 3",
        "deep 8 links, of which shallow lacks 5",
    ]
    assert (page.locator("#wiring path.own").count(), page.locator("#wiring path.deeper").count()) == (3, 5)
    captions = page.locator("#wiring figcaption strong").all_inner_texts()
    assert captions == ["Block 1, added", "Block 1, gated", "Block 2, concatenated"]
    shapes = page.eval_on_selector_all("#wiring svg", "all => all.map(each => each.firstChild.getAttribute('d'))")
    assert len(set(shapes)) == 3


def test_a_table_sorts_and_is_one_stop_for_the_tab_key(connectivity, open_page):
    page = open_page(connectivity)
    table, focused = page.locator("#all-trials"), page.locator(":focus")
    table.get_by_role("button", name="Show the other").click()
    table.get_by_role("button", name="parameters").click()
    in_order = [point.label for point in sorted(connectivity.points, key=lambda point: point.values["params"])]
    assert table.locator("td:first-child").all_inner_texts() == in_order

    table.locator("th button").last.focus()
    for key in ("Tab", "End", "ArrowUp"):
        page.keyboard.press(key)
    assert focused.locator("td").first.inner_text() == in_order[-2]
    page.keyboard.press("Tab")
    assert focused.evaluate("each => each.closest('section').id") != "all-trials"
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    assert (page.inner_text("#network-name"), focused.get_attribute("id")) == (in_order[-2], "network")


def test_on_a_phone_nothing_is_cut_off_and_a_swipe_scrolls(ladder, open_page):
    study = retrained(with_errors(ladder, {30: None}), {0: 0.1, 5: 0.1}, 2)
    page = show_view(open_page(study, 400, has_touch=True, is_mobile=True), "Retrained")
    for summary in page.locator("summary").all():
        summary.tap()
    cells = [box for box in boxes(settled(page), "td, th, dd, code, label, .plot") if box["width"]]
    assert len(cells) > 200
    assert all(box["left"] >= 0 and box["right"] <= 400 for box in cells)
    assert page.evaluate("document.documentElement.scrollWidth") == 400

    page.locator(PLOT).scroll_into_view_if_needed()
    touch = page.context.new_cdp_session(page)
    (area,), before = boxes(page, f"{PLOT} .nsewdrag"), page.evaluate("scrollY")
    middle = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
    for step in range(11):
        point = {"x": middle[0] + 4 * step, "y": middle[1] - 10 * step}
        touch.send("Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": [point]})
    page.wait_for_function("before => scrollY > before + 40", arg=before)
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.get_by_role("button", name="Reset zoom")).to_have_count(0)


def test_a_tap_opens_a_network(few, open_page):
    page = open_page(few, 400, has_touch=True, is_mobile=True)
    page.touchscreen.tap(*place_of(page, few.point(7).key))
    expect(page.locator("#network-name")).to_have_text("trial 7")


def test_the_page_and_its_plots_follow_the_theme(few, open_page):
    def lightness(selector, part):
        colour = page.locator(selector).first.evaluate("(each, part) => getComputedStyle(each)[part]", part)
        return np.mean([int(channel) for channel in re.findall(r"\d+", colour)[:3]]) / 255

    page = open_page(few, color_scheme="dark")
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        settled(page)
        grounds = [lightness(each, "backgroundColor") for each in ("body", ".card", ".plot .main-svg")]
        texts = [lightness("h1", "color"), lightness(f"{PLOT} .xtitle", "fill")]
        dark, light = (grounds, texts) if theme == "dark" else (texts, grounds)
        assert max(dark) < 0.2 and min(light) > 0.8


def test_each_saved_figure_has_its_own_name_and_a_caption(ladder, open_page):
    page = open_page(ladder, color_scheme="dark")
    files = [saved(page, figure) for figure in page.locator("figure:has(> .plot)").all()]
    page.get_by_role("radio", name="Cost: MACs").check()
    files.append(saved(page, page.locator("#view-plot")))
    files.append(saved(show_view(page, "Search: 4 epochs"), page.locator("#view-plot")))
    assert len({name for name, _ in files}) == len(files) > 7
    assert all("Study simulated" in text for _, text in files)
    name, text = files[-1]
    assert name == "simulated-search-rung2-macs.svg"
    assert all(
        part in text
        for part in (ladder.settings.ladder[1].label, ladder.setup.label, pick(ladder, "recommended").label)
    )


def test_a_rule_of_the_users_own_has_its_name(open_page):
    Path("own.toml").write_text(
        'pins = []\n[network]\nblocks = 2\n[each_block]\nlayers = { low = 4, high = 6 }\nwiring = ["halfway", "dense"]'
    )
    space = load_space("own.toml", {"halfway": lambda reader, layers: {reader - 1, reader // 2}})
    write_outputs(study := simulate(stub_settings(space), 20))
    families = {"halfway", "partly halfway", "dense"}
    assert set(pd.read_csv(study.location.table).family) == families
    page = open_page(study)
    assert set(page.locator(f"{PLOT} .legendtext").all_text_contents()) > {f"{each} wiring" for each in families}
    row(page, "trials", "halfway").click()
    assert page.locator("#wiring .blocks").first.inner_text().count("halfway wiring") == 2


@pytest.mark.parametrize(("trials", "error"), [(0, None), (1, 0), (3, 40), (3, 95), (3, None)])
def test_the_page_works_with_few_trials_or_only_failed_ones(connectivity, open_page, trials, error):
    study = with_errors(replace(connectivity, attempts=connectivity.attempts[:trials]), dict.fromkeys(range(3), error))
    page = open_page(study)
    assert page.locator("#all-trials tbody tr").count() == trials
    assert ("out of memory" in page.text_content("#verdicts")) == (trials and error is None)
    assert ("There is no front" in page.inner_text("#answer")) == (error in (None, 95))


def test_users_names_stay_text_in_the_page_and_the_table(tmp_path, open_page):
    np.savez(tmp_path / "<b>.npz", x=noise(60, 16), y=[HOSTILE, "=1+1 %{x}"] * 30)
    fields = json.loads((FIXTURES / "small.json").read_text())
    for index, name in enumerate([HOSTILE, "=cmd()"]):
        (tmp_path / f"{index}.json").write_text(json.dumps(fields | {"name": name, "stem": {"channels": 4 + index}}))
    options = {"dataset": tmp_path / "<b>.npz", "pins": ["0.json", "1.json"], "study": "=<b>'$(x)", "trials": 3}
    nas.run_search(**TINY | options)
    done = nas.run_retrain(trials=[1, 2], epochs=1)
    study = nas.time_study(latency_batch=1)[0]
    for table in (study.location.table, done.comparison):
        assert "'=cmd()" in pd.read_csv(table).name.tolist()

    page = open_page(render(replace(make_report(study), name=HOSTILE)))
    assert page.inner_text("h1") == HOSTILE
    assert HOSTILE in labels(page)
    assert "Study =<b>'$(x)." in saved(page, page.locator("#view-plot"))[1]
    assert page.get_by_role("radio", name="Cost: Latency").count() == 2
    row(show_view(page, "Retrained"), "errors", HOSTILE).click()
    assert HOSTILE in page.inner_text("#mistakes table")
    assert "=1+1 %{x}" in settled(page).locator("#mistakes .ytick").all_text_contents()
    assert page.locator("#weights figure").count() == 2
    assert page.locator("b").count() == 0
    assert "--study '=<b>'\"'\"'$(x)' " in page.inner_text("#network .command code")
    page.click("#data summary")
    assert HOSTILE in page.inner_text("#data") and str(tmp_path) not in page.content()
