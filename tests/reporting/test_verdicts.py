import re
from dataclasses import replace

import pandas as pd
import pytest

from benchmarks.stubs import simulate, stub_settings
from nas.reporting.findings import Findings
from nas.reporting.output import write_outputs
from nas.reporting.panels.answer import find_answer
from nas.reporting.panels.gains import gains_over_pins
from nas.reporting.panels.verdicts import judge_pins
from nas.sampling.rivals import pick
from nas.storage.studies.records import ConfirmationRecord
from nas.storage.studies.settings import Limits
from nas.training.evaluation import Outcome
from search_spaces.presets import resolve_architecture
from search_spaces.space import load_space
from tests.reporting.made_up import confirmed, retrained, with_errors, with_outside_trial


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


def test_longer_test_runs_of_the_pair_judge_it_but_do_not_pick_it(few):
    verdict = judge_pins(retrained(confirmed(few, {0: 0.08, 5: 0.06}), {0: 0.05, 5: 0.08, 6: 0.01}))[0]
    assert (verdict.rival.label, verdict.kind, verdict.evidence.epochs) == ("trial 5", "holds up", 16)
    assert re.search(r"Once retrained, trial 6 is [\d.]+ times as fast and did no worse", verdict.headline)


@pytest.mark.parametrize(("seeds", "split"), [(1, "test"), (5, "validation")])
@pytest.mark.parametrize(
    ("short", "long", "kind"),
    [
        (0.06, 0.10, "can't tell"),
        (0.08, 0.11, "can't tell"),
        (0.10, 0.06, "can't tell"),
        (0.06, 0.06, "beaten"),
        (0.08, 0.07, "matched"),
        (0.10, 0.10, "holds up"),
    ],
)
def test_runs_that_cannot_judge_a_pair_are_quoted_and_withdraw_a_claim_that_they_contradict(
    few, short, long, kind, seeds, split
):
    study = retrained(confirmed(few, {0: 0.08, 5: short}), {0: 0.08, 5: long}, seeds, split=split)
    verdict = judge_pins(study)[0]
    assert (verdict.kind, verdict.evidence.epochs) == (kind, 1)
    assert re.search(rf"Retrained for 16 epochs .* trial 5 had [\d.]+% {split} error against [\d.]+%", verdict.text)


@pytest.mark.parametrize(
    ("rival_error", "run_epochs", "kind"),
    [
        (0.06, None, "can't tell"),
        (0.08, None, "can't tell"),
        (0.10, None, "holds up"),
        (0.06, 3, "can't tell"),
        (0.06, 10, "beaten"),
    ],
)
def test_a_short_training_cannot_beat_a_model_from_outside(few, rival_error, run_epochs, kind):
    study = confirmed(few, errors := {0: 0.08, 5: rival_error})
    study = retrained(study, errors, epochs=run_epochs) if run_epochs else study
    (verdict,) = judge_pins(with_outside_trial(study, 0))
    assert verdict.kind == kind
    assert ("may catch up: retrain with --pins --trial 5 --seeds 5" in verdict.text) == (kind == "can't tell")


@pytest.mark.parametrize("seeds", [0, 2])
def test_more_short_seeds_are_not_advised_against_a_model_from_outside(few, seeds):
    (verdict,) = judge_pins(with_outside_trial(confirmed(few, {0: 0.08, 5: 0.075}, seeds), 0))
    assert verdict.kind == "can't tell"
    assert verdict.text.endswith(": retrain with --pins --trial 5 --seeds 5.")


def test_the_retrained_table_has_the_interval_of_the_verdict(few):
    findings = Findings(retrained(few, {0: 0.08, 5: 0.07, 6: 0.09}))
    (group,) = findings.retrained
    ((_, gap),) = next(each for each in group if each.first.name == "trial 5").differences
    assert gap == findings.verdicts[0].evidence.difference


def test_seeds_without_a_mistake_do_not_prove_a_tie(few):
    difference = judge_pins(confirmed(few, {0: 0, 5: 0}, 2))[0].evidence.difference
    assert difference.low < difference.mean == 0
    assert 100 * 3 / 5000 < difference.high < 100 * 6 / 5000  # The rule of three, at a risk below 5%.


@pytest.mark.parametrize(
    ("changes", "trial", "reason"),
    [
        ({}, 4, "the most accurate network, and no faster one is within 1 point"),
        ({"objectives": ("error",)}, 4, "the search's lowest error"),
        ({"margin": 2.5}, 5, "the fastest network within 2.5 points of the most accurate"),
        ({"margin": 9, "limits": Limits(macs=4e8)}, 5, "the most accurate network within --max-macs 400,000,000"),
    ],
)
def test_the_recommendation_and_its_reason(few, changes, trial, reason):
    answer = find_answer(replace(few, settings=few.settings.model_copy(update=changes)))
    assert re.match(f"Take trial {trial}: it (is|had) {reason}", answer.text)
    assert answer.command.endswith(f"--trial {trial}")


def test_a_loss_is_not_worded_as_a_gain(few):
    settings = few.settings.model_copy(update={"objectives": ("error", "params")})
    assert settings.gain_label(4) == "has 4 times fewer parameters than"
    assert settings.gain_label(0.25) == "has 4 times as many parameters as"


def test_a_useless_network_does_not_drag_the_knee_and_is_not_the_fastest(few):
    assert pick(with_errors(few, {(fastest := pick(few, "fastest")).trial.number: 80}), "fastest").key != fastest.key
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


def test_the_answer_leads_with_the_error_of_its_longest_training(few):
    assert find_answer(few).quantities[0] == ("6.00", "%", "short-run error")
    study = retrained(retrained(few, {4: 0.05}, 1, epochs=4), {4: 0.02}, 1)
    assert find_answer(study).quantities[0] == (f"{study.runs[1].score.error:.2f}", "%", "test error")


def test_the_recommended_network_stands_beside_each_pin_on_the_best_evidence(few):
    chosen, pin = pick(few, "recommended"), few.point(1)
    number = chosen.trial.number

    def gain(study):
        return next(each for each in gains_over_pins(study) if each.pin.key == pin.key)

    assert gain(few)[2:] == (pin.latency / chosen.latency, chosen.error - pin.error, "1 epoch, the search's seed")
    study = confirmed(few, {1: 0.08, number: 0.11})
    assert gain(study)[3:] == (pytest.approx(3, abs=0.5), "1 epoch, 7 fresh seeds")
    study = retrained(study, {1: 0.05, number: 0.03})
    assert gain(study)[3:] == (pytest.approx(-2, abs=0.5), "retrained for 16 epochs of fast, 5 seeds")
    about_others = {verdict.pin_key for verdict in judge_pins(study) if verdict.rival.key != chosen.key}
    assert set(Findings(study).gains) == about_others - {chosen.key}


def test_runs_are_compared_on_the_seeds_that_they_share(few):
    study = retrained(retrained(few, {1: 0.05}, 5, noise=0.02), {4: 0.03}, 1)
    ((_, paired),) = Findings(study).retrained[0][1].differences
    gain = next(each for each in gains_over_pins(study) if each.pin.trial.number == 1)
    assert (gain.gap, gain.basis) == (pytest.approx(paired.mean), "retrained for 16 epochs of fast, 1 seed")


def test_a_failed_confirmation_is_not_quoted_once_it_has_been_made_good(few):
    failed = ConfirmationRecord(key=few.point(0).key, seed=0, outcome=Outcome(failure="out of memory"))
    study = replace(few, records=[*few.records, failed])
    assert "confirming failed (out of memory)" in judge_pins(study)[0].text
    assert "known from one seed only" in judge_pins(confirmed(study, {0: 0.08}))[0].text


def test_runs_that_cannot_tell_ask_for_more_seeds_of_the_same_retraining(few):
    verdict = judge_pins(retrained(few, {0: 0.08, 5: 0.075}, 2))[0]
    assert re.search(r"the same retraining with --seeds \d+ is likely to show a match", verdict.text)
