import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import nas
from benchmarks.stubs import simulate, stub_settings
from nas.reporting.contents import make_report
from nas.reporting.output import write_outputs
from nas.reporting.page import render
from nas.reporting.panels.verdicts import judge_pins
from nas.storage.runs.result import RunResult
from nas.storage.studies.records import ConfirmationRecord
from nas.training.evaluation import Outcome
from search_spaces.presets import resolve_architecture
from search_spaces.space import load_space
from tests.conftest import FIXTURES, ROOT, TINY, require_program
from tests.image_sets import noise
from tests.stats.test_comparison import IMAGES, seeds_of

HOSTILE = "</script><b>x</b>"


@pytest.fixture(scope="module")
def connectivity():
    return simulate(stub_settings(load_space("connectivity")), 30)


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"), args=flags)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML. The test fails on any console error or network request."""
    trouble, page = [], browser.new_page(viewport={"width": 1400, "height": 900})
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or trouble.append(request.url)
    )

    def show(html):
        (path := tmp_path / "page.html").write_text(html)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert trouble == []


@pytest.mark.parametrize(
    ("name", "trial", "networks"),
    [("reference-connectivity", 28, 5), ("reference-compact", 28, 1), ("reference-deep", 9, 1)],
)
def test_a_report_in_the_checkout_opens_with_its_command_and_its_test_runs(open_page, name, trial, networks):
    page = open_page((ROOT / "reports" / f"{name}.html").read_text())
    page.get_by_text(f"python -m nas.retrain --study {name} --trial {trial}").wait_for()
    page.get_by_role("tab", name="Retrained: test").first.click()
    runs = [RunResult.read(path) for path in ROOT.glob(f"studies/{name}/results/*/result.json")]
    names = {run.name for run in runs}
    assert len(names) == networks
    for network in names:
        errors = [run.test_error for run in runs if run.name == network]
        page.get_by_role("row", name=f"{network} {len(errors)} {sum(errors) / len(errors):.2f}").wait_for()


def with_errors(study, errors):
    """`errors` by trial number. None fails the trial."""

    def changed(trial):
        error = errors.get(trial.number, trial.outcome.score.error)
        if error is None:
            return replace(trial, state="failed", outcome=Outcome(failure="out of memory"))
        return replace(trial, outcome=Outcome(score=trial.outcome.score.model_copy(update={"error": error})))

    return replace(study, attempts=list(map(changed, study.attempts)))


def confirmed(study, errors):
    random = np.random.default_rng(1)
    difficulty = random.random(IMAGES)
    records = [
        ConfirmationRecord(key=study.point(number).key, seed=seed, outcome=Outcome(score=score))
        for number, error in errors.items()
        for seed, score in seeds_of(random, difficulty, error, 2, noise=0.02).items()
    ]
    return replace(study, records=study.records + records)


@pytest.mark.parametrize(
    ("rival_error", "kind", "words"),
    [
        (0.15, "beaten", "lower, which is beyond noise"),
        (0.45, "holds up", "was luck"),
        (0.22, "can't tell", "seeds would settle"),
    ],
)
def test_a_verdict_rests_on_the_confirming_seeds_not_on_the_lucky_draw(connectivity, rival_error, kind, words):
    study = with_errors(connectivity, {4: 20})  # Cheaper than the baseline, and dearer than the ShortNets.
    assert judge_pins(study)[0].kind == "can't tell"
    verdict = judge_pins(confirmed(study, {0: 0.3, 1: 0.3, 2: 0.3, 4: rival_error}))[0]
    assert (verdict.pin, verdict.kind) == ("baseline-43", kind)
    assert f"{study.point(4).name} (trial 4)" in verdict.text
    assert words in verdict.text


def test_one_architecture_under_several_names_gets_no_winner():
    pins = tuple(resolve_architecture("baseline-43").named(name) for name in "abc")
    study = simulate(stub_settings(load_space("compact"), pins=pins), 2)
    assert [point.name for point in study.points if point.pinned] == ["a"]
    assert {verdict.kind for verdict in judge_pins(study)} == {"on the front"}


def test_the_twin_never_counts_as_beating_shortnet1():
    space = load_space("connectivity")
    pins = (resolve_architecture("shortnet1-43"), list(space.path())[3][0].named("twin"))
    study = with_errors(simulate(stub_settings(space, pins=pins), 2), {0: 40, 1: 20})
    assert judge_pins(study)[0].kind == "off the front"


def test_the_staircase_and_the_path(connectivity):
    view = make_report(connectivity).views[0]
    for axis in view.axes:
        steps = view.staircase(axis)
        assert [mark.error for mark in steps] == sorted((mark.error for mark in steps), reverse=True)
        for mark in view.marks:
            assert any(step.error <= mark.error and axis.values[step.key] <= axis.values[mark.key] for step in steps)
    assert view.path == tuple(connectivity.point(number).key for number in (0, 3, 4, 1, 5, 6, 2, 7))


def test_the_first_blocks_density_goes_most_with_latency(connectivity):
    report = make_report(connectivity)
    assert max(report.effects[:4], key=lambda effect: effect.latency).setting == "block1 density"
    assert report.progress == sorted(report.progress, key=lambda point: point[::-1])
    assert report.progress[-1][1] > report.progress[0][1]
    assert report.published[0]["published CIFAR-10 error %"] == "14.00"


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


def test_the_page_labels_the_pins_and_answers_clicks(connectivity, open_page):
    page = open_page(render(make_report(confirmed(connectivity, {0: 0.3, 1: 0.3, 2: 0.3}))))
    for side in ("left", "right"):
        labels = page.locator(f"#plot-{side} .annotation-text").all_text_contents()
        assert sorted(labels) == ["baseline-43", "shortnet1-43", "shortnet2-43"]

    assert page.locator("#verdicts code").first.inner_text() == "--confirm 2"

    page.locator("#trials tbody tr").nth(7).click()
    assert page.inner_text("#panel-command") == "python -m nas.retrain --study simulated --trial 7"
    assert page.locator("#panel-wiring figure").nth(2).locator("title").count() == 24
    page.click("#copy")
    assert page.inner_text("#copy") == "Copied"

    page.click("#trials th:nth-child(5)")
    smallest = min(connectivity.points, key=lambda point: point.values["params"])
    assert smallest.name in page.locator("#trials tbody tr").first.inner_text()

    page.get_by_role("tab", name="Confirmed").click()
    assert page.locator("#plot-left .errorbar").count() == page.locator("#plot-left .scatterlayer .point").count() == 3
    page.locator("#plot-left .scatterlayer .point").first.click(force=True)
    page.wait_for_selector("#panel-name:has-text('baseline-43')")

    page.hover("#plot-left")
    with page.expect_download() as download:
        page.locator("#plot-left .modebar-btn").first.click()
    assert download.value.path().read_text().startswith("<svg")
    assert not page.locator(".modebar-btn[data-title*=Share]").count()

    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 400")


@pytest.mark.parametrize(("trials", "error"), [(0, None), (3, 40), (3, None)])
def test_the_page_works_with_few_trials_or_only_failed_ones(connectivity, open_page, trials, error):
    study = with_errors(replace(connectivity, attempts=connectivity.attempts[:trials]), dict.fromkeys(range(3), error))
    page = open_page(render(make_report(study)))
    assert page.locator("#trials tbody tr").count() == trials
    assert ("out of memory" in page.inner_text("#verdicts")) == (trials and error is None)


def test_users_names_stay_text_in_the_page_and_the_table(tmp_path, open_page):
    np.savez(tmp_path / "<b>.npz", x=noise(60, 16), y=[HOSTILE, "=1+1"] * 30)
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
    page.locator("#trials tbody tr").nth(1).click()
    assert page.inner_text("h1") == HOSTILE
    assert HOSTILE in page.locator("#plot-left .annotation-text").all_text_contents()
    assert HOSTILE in page.inner_text("#run-classes")
    assert page.locator("#run-weights figure").count() == 2
    assert page.locator("#axis-left option", has_text="Latency").count() == 2
    assert page.locator("b").count() == 0
    assert "--study '=<b>'\"'\"'$(x)' " in page.inner_text("#panel-command")
