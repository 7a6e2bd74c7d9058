import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy.stats import spearmanr

import nas
from benchmarks.stubs import simulate, stub_settings
from nas.reporting.contents import make_report
from nas.reporting.output import write_outputs
from nas.reporting.page import render
from nas.reporting.panels.verdicts import judge_pins
from nas.sampling.rivals import pick
from nas.storage.runs.result import RunResult
from nas.storage.studies.records import ConfirmationRecord, RunRecord
from nas.storage.studies.settings import Limits
from nas.training.evaluation import Outcome
from search_spaces.presets import resolve_architecture
from search_spaces.space import load_space
from tests.conftest import FIXTURES, ROOT, TINY, require_program
from tests.image_sets import noise
from tests.stats.test_comparison import seeds_of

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


def confirmed(study, errors, seeds=7):
    random = np.random.default_rng(1)
    difficulty = random.random(5000)
    records = [
        ConfirmationRecord(key=study.point(number).key, seed=seed, outcome=Outcome(score=score))
        for number, error in errors.items()
        for seed, score in seeds_of(random, difficulty, error, seeds, noise=0).items()
    ]
    settings = study.settings.model_copy(update={"planned_seeds": seeds})
    return replace(study, settings=settings, records=study.records + records)


@pytest.fixture(scope="module")
def few(connectivity):
    """Trial 4 has the lowest error. Trial 5 is cheaper and close enough, and trials 6 and 7 are cheaper but worse."""
    errors = {0: 10, 1: 20, 2: 20, 3: 20, 4: 6, 5: 8, 6: 12, 7: 30}
    return with_errors(replace(connectivity, attempts=connectivity.attempts[:8]), errors)


@pytest.mark.parametrize(
    ("rival_error", "seeds", "kind", "words"),
    [
        (0.06, 7, "beaten", r"and its error is at least 1\.\d+ points lower \(1 epoch, 7 seeds\)\.$"),
        (0.08, 7, "matched", r"and its error is at most 0\.\d+ points higher"),
        (0.10, 7, "holds up", r"but its error is at least 1\.\d+ points higher"),
        (0.075, 2, "can't tell", r"at most [\d.]+ points higher .* --confirm \d+ is likely to show a match"),
    ],
)
def test_a_verdict_rests_on_the_confirming_seeds_not_on_the_lucky_draw(few, rival_error, seeds, kind, words):
    assert (judge_pins(few)[0].kind, judge_pins(few)[0].rival.label) == ("can't tell", "trial 5")
    write_outputs(study := confirmed(few, {0: 0.08, 5: rival_error}, seeds))
    verdict, speed = judge_pins(study)[0], study.point(0).latency / study.point(5).latency
    assert verdict.text.startswith(f"trial 5 is {speed:.3g} times as fast as baseline-43, ")
    assert re.search(words, verdict.text)
    row = pd.read_csv(study.location.verdicts).iloc[0]
    assert " ".join(row.index) == "pin verdict rival speed difference bound epochs seeds"
    assert row[["pin", "verdict", "rival", "seeds"]].tolist() == ["baseline-43", kind, study.point(5).name, seeds]
    assert row.speed == pytest.approx(speed, abs=1e-4)
    assert row.bound > row.difference == pytest.approx(100 * rival_error - 8, abs=0.5)


@pytest.mark.parametrize(("split", "kind", "epochs"), [("test", "holds up", 16), ("validation", "beaten", 1)])
def test_longer_test_runs_of_the_pair_judge_it_but_do_not_pick_it(few, split, kind, epochs):
    study, random = confirmed(few, {0: 0.08, 5: 0.06}), np.random.default_rng(0)
    like, difficulty = RunResult.read(FIXTURES / "format-1/run/result.json"), random.random(5000)
    fields = {"data": study.settings.data, "epochs": 16, "split": split}
    runs = [
        RunRecord(result=like.model_copy(update=fields | {"key": key, "seed": seed, "score": score}), planned_seeds=5)
        for key, error in ((study.point(n).key, error) for n, error in {0: 0.05, 5: 0.08, 6: 0.01}.items())
        for seed, score in seeds_of(random, difficulty, error, 5, noise=0).items()
    ]
    verdict = judge_pins(replace(study, records=study.records + runs))[0]
    assert (verdict.rival.label, verdict.kind, verdict.evidence.epochs) == ("trial 5", kind, epochs)


@pytest.mark.parametrize(
    ("changes", "trial", "reason"),
    [
        ({}, 4, "the most accurate network, and no faster one is within 1 point"),
        ({"margin": 2.5}, 5, "the fastest network within 2.5 points of the most accurate"),
        ({"margin": 9, "limits": Limits(macs=4e8)}, 5, "the most accurate network within --max-macs 400,000,000"),
    ],
)
def test_the_recommendation_and_its_reason(few, changes, trial, reason):
    report = make_report(replace(few, settings=few.settings.model_copy(update=changes)))
    assert report.recommendation.startswith(f"Take trial {trial}: it is {reason}")
    assert report.command.endswith(f"--trial {trial}")


def test_a_useless_network_does_not_drag_the_knee(few):
    assert pick(with_errors(few, {7: 80}), "knee").label == pick(few, "knee").label == "trial 5"


def test_one_architecture_under_several_names_gets_no_winner():
    pins = tuple(resolve_architecture("baseline-43").named(name) for name in "abc")
    study = simulate(stub_settings(load_space("compact"), pins=pins), 2)
    assert [point.name for point in study.points if point.pinned] == ["a"]
    assert {verdict.kind for verdict in judge_pins(study)} <= {"no rival", "can't tell"}
    assert "b (the same architecture as a)" in judge_pins(study)[1].text


def test_the_twin_never_counts_as_beating_shortnet1():
    space = load_space("connectivity")
    pins = (resolve_architecture("shortnet1-43"), list(space.path())[3][0].named("twin"))
    study = with_errors(simulate(stub_settings(space, pins=pins, objectives=("error", "params")), 2), {0: 40, 1: 20})
    study = replace(study, settings=study.settings.model_copy(update={"pins": pins[:1]}))
    assert judge_pins(study)[0].kind == "no rival"


def test_the_staircase_and_the_path(connectivity):
    view = make_report(connectivity).views[0]
    for axis in view.axes:
        steps = view.staircase(axis)
        assert [mark.error for mark in steps] == sorted((mark.error for mark in steps), reverse=True)
        for mark in view.marks:
            assert any(step.error <= mark.error and axis.values[step.key] <= axis.values[mark.key] for step in steps)
    assert view.path == tuple(connectivity.point(number).key for number in (0, 3, 4, 1, 5, 6, 2, 7))


def test_a_setting_that_only_adds_cost_does_not_seem_to_matter(connectivity):
    report = make_report(connectivity)
    # The stub's errors follow the MACs alone, and those follow the first block's density most.
    assert report.effects[0].setting == "block1 density"
    assert all(abs(effect.error) < effect.chance for effect in report.effects)
    densities = [report.effects[0].values[point.key] for point in connectivity.points]
    assert spearmanr(densities, [point.error for point in connectivity.points]).statistic < -0.5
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

    assert page.locator("#verdicts code").nth(1).inner_text() == "--confirm 5"
    assert page.inner_text("#recommendation code") == page.inner_text("#panel-command")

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
