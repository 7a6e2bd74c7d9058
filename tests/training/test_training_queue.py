"""Several evaluations at once. A CPU gains nothing by it, but runs the same code as a GPU."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

import nas
from benchmarks.stubs import StubRunner, stub_ladder
from nas.sampling.rivals import to_confirm
from nas.training import training_queue
from nas.training.runner import Runner
from nas.training.trainer import Trainer
from nas.training.training_queue import TrainingQueue, evaluate
from nas.workers.schedule import Invocation
from nas.workflows.retraining import run
from tests.conftest import TINY
from tests.studies import keys, read, run_stubbed
from tests.training.test_training import CPU, model_of, training_of, wired
from tests.workflows.test_retraining import SMALL, Interrupter


@pytest.fixture
def evaluations(digits):
    """Of unlike lengths, and two that draw random numbers in each step."""
    first = training_of(digits, epochs=0.3)
    dropping = first.recipe.model_copy(update={"dropout": 0.2, "stochastic_depth": 0.2, "epochs": 0.5})
    dense = model_of(wired("dense"), digits.info.shape)
    return [first, replace(first, seed=1, model=dense, recipe=dropping), replace(first, seed=2, recipe=dropping)]


class Crowded(Runner):
    """Its memory holds `capacity` trainers, and none for the seeds in `too_large`."""

    def __init__(self, capacity, too_large=()):
        super().__init__(CPU, at_once=3)
        self.capacity, self.too_large, self.queue, self.most = capacity, too_large, None, 0

    def check(self, trainer):
        if len(self.queue._running) > self.capacity or trainer.evaluation.seed in self.too_large:
            raise torch.OutOfMemoryError("CUDA")
        self.most = max(self.most, len(self.queue._running))


def together(runner, evaluations):
    ended = {}
    runner.queue = queue = TrainingQueue(runner)
    for each in evaluations:
        queue.submit(each, str(each.seed), lambda evaluated, seed=each.seed: ended.setdefault(seed, evaluated))
    queue.drain()
    return [ended[each.seed] for each in evaluations]


def before(monkeypatch, method, action):
    original = getattr(Trainer, method)
    monkeypatch.setattr(Trainer, method, lambda trainer: action(trainer) or original(trainer))


def assert_as_alone(results, alone):
    for ours, theirs in zip(results, alone, strict=True):
        assert ours.outcome.score == theirs.outcome.score
        torch.testing.assert_close(ours.classifier.state_dict(), theirs.classifier.state_dict(), rtol=0, atol=0)


def test_they_step_in_turn_on_one_copy_of_the_images_and_each_ends_as_it_would_alone(evaluations, monkeypatch):
    alone, stepped = [evaluate(Runner(CPU), each) for each in evaluations], []
    before(monkeypatch, "step", stepped.append)
    assert_as_alone(together(Runner(CPU, at_once=3), evaluations), alone)
    assert [trainer.evaluation.seed for trainer in stepped[:6]] == [0, 1, 2] * 2
    assert len({id(trainer._batches._pixels) for trainer in stepped}) == 1


def test_no_two_share_a_stream_and_a_free_one_is_used_again(evaluations, monkeypatch):
    slots, original = [], Runner.trainer
    monkeypatch.setattr(Runner, "trainer", lambda *given: slots.append(given[2]) or original(*given))
    together(Runner(CPU, at_once=2), evaluations)
    assert slots == [0, 1, 0]


@pytest.mark.parametrize("method", ["step", "finish"])
@pytest.mark.parametrize("capacity", [1, 2])
def test_running_out_of_memory_lowers_the_number_and_changes_no_result(evaluations, monkeypatch, capacity, method):
    alone, runner = [evaluate(Runner(CPU), each) for each in evaluations], Crowded(capacity)
    before(monkeypatch, method, runner.check)
    assert_as_alone(together(runner, evaluations), alone)
    assert runner.most == capacity


def test_only_one_that_does_not_fit_alone_fails_and_the_number_then_rises_again(evaluations, monkeypatch):
    before(monkeypatch, "step", (runner := Crowded(3, too_large={1})).check)
    later = [replace(evaluations[0], seed=seed) for seed in (3, 4, 5)]
    failures = [each.outcome.failure for each in together(runner, evaluations + later)]
    assert failures == [None, "out of memory: CUDA", None, None, None, None]
    assert runner.most == 3


def test_none_begins_beside_others_unless_memory_is_free_for_it(evaluations, monkeypatch):
    monkeypatch.setattr(training_queue, "free_bytes_on", lambda *_: 1000)
    before(monkeypatch, "step", (runner := Crowded(3)).check)
    assert all(each.outcome.score for each in together(runner, evaluations))
    assert runner.most == 1


def test_one_that_diverges_stops_no_other(evaluations):
    wild = evaluations[1].recipe.model_copy(update={"optimiser": "sgd", "rate": 1e20})
    evaluations[1] = replace(evaluations[1], recipe=wild)
    failures = [each.outcome.failure for each in together(Runner(CPU, at_once=3), evaluations)]
    assert [failure and failure.partition(":")[0] for failure in failures] == [None, "diverged", None]


def test_work_that_finds_no_memory_beside_the_trainings_is_done_after_them(evaluations):
    def timing():
        if len(queue):
            raise torch.OutOfMemoryError("CUDA")
        return len(ended)

    queue, ended = TrainingQueue(Runner(CPU, at_once=3)), []
    for each in evaluations:
        queue.submit(each, "", ended.append)
    queue.advance()
    assert len(ended) == 1
    assert queue.with_memory_for(timing) == 3


class Batching(StubRunner):
    """Notes how many evaluations had been begun and not ended, as each one ends."""

    def __init__(self):
        super().__init__(at_once=8)
        self.open, self.crowds, self.trained = 0, [], []

    def start(self, *arguments):
        self.open += 1
        return super().start(*arguments)

    def train_and_score(self, evaluation):
        self.crowds.append(self.open)
        self.trained.append((evaluation.model.key, evaluation.recipe.epochs, evaluation.seed))
        self.open -= 1
        return super().train_and_score(evaluation)


def test_a_worker_keeps_several_jobs_in_hand_and_does_each_once():
    study, _ = run_stubbed(48, runner=(runner := Batching()), confirm=3, **stub_ladder(1, 4))
    assert max(runner.crowds) == 8
    assert len(set(keys(study))) == 48
    assert len(study.confirmations) == 3 * len(to_confirm(study))
    assert len(set(runner.trained)) == len(runner.trained) == 48 + len(study.promotions) + len(study.confirmations)


def test_a_small_search_leaves_its_sampler_results_to_learn_from():
    run_stubbed(12, runner=(runner := Batching()))
    assert max(runner.crowds) == 2


def test_jobs_in_hand_count_against_a_limited_time(monkeypatch):
    class Slow(Batching):
        def outcome(self, *arguments):
            clock[0] += 100
            return super().outcome(*arguments).model_copy(update={"train_seconds": 80})

    clock = [0.0]
    monkeypatch.setattr("nas.workers.schedule.time", type("Clock", (), {"time": lambda: clock[0]}))
    run_stubbed(99, runner=(runner := Slow()), confirm=9, invocation=Invocation(99, started=0, seconds=3050))
    assert max(runner.crowds) == 8
    assert 2700 < clock[0] <= 3050


def test_a_search_gives_the_same_errors_however_many_train_at_once():
    options = TINY | {"trials": 7, "sampler": "random", "confirm": 2, "objectives": "error,params"}
    several, single = (nas.run_search(**options, study=f"s{count}", at_once=count).study for count in (3, 1))
    assert [point.error for point in several.points] == [point.error for point in single.points]
    assert {each.path: each.outcome.score for each in several.confirmations} == {
        each.path: each.outcome.score for each in single.confirmations
    }
    assert all(point.latency for point in read("s3").points)


def test_runs_that_are_stopped_together_all_resume_to_the_same_weights(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(run, "CHECKPOINT_SECONDS", 0)
        patch.setattr(training_queue, "_SLICE_SECONDS", 0)
        with pytest.raises(KeyboardInterrupt):
            nas.run_retrain(**SMALL, seeds=2, at_once=2, out="broken", progress=Interrupter())
    assert len(list(Path("broken").glob("*/checkpoint.safetensors"))) == 2
    resumed = nas.run_retrain(**SMALL, seeds=2, at_once=2, out="broken").runs
    for ours, theirs in zip(resumed, nas.run_retrain(**SMALL, seeds=2, out="unbroken").runs, strict=True):
        torch.testing.assert_close(nas.load(ours).state_dict(), nas.load(theirs).state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("command", ["search", "retrain"])
def test_a_number_out_of_range_is_refused(cli, command):
    status, output = cli(command, "--dataset", "digits", "--at-once", 0)
    assert (status, output.strip()) == (2, "Error: --at-once must be 1 to 16, not 0.")
