import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch
import torch
from PIL import Image

import nas
from nas.data.description import DataSource
from nas.data.loading import load_data
from nas.deploy import onnx_export
from nas.models.classifier import to_unit_range
from nas.reporting.contents import make_report
from nas.reporting.panels.retrained import compare_runs, own_latencies
from nas.reporting.tables import difference_rows
from nas.storage.runs.folder import RunFolder
from nas.storage.runs.result import RunResult
from nas.timing.setup import Setup
from nas.training import runner, training_queue
from nas.workflows.options import RetrainRequest
from nas.workflows.retraining import run
from nas.workflows.retraining.selection import choose_architectures, choose_recipe
from search_spaces.presets import resolve_architecture
from tests.conftest import FIXTURES, TINY
from tests.image_sets import noise, write_folders
from tests.reporting.made_up import with_errors
from tests.studies import read, run_stubbed

SMALL = {"archs": [FIXTURES / "small.json"], "dataset": "digits", "epochs": 1, "latency_batch": 2}
STORED_RUN = FIXTURES / "format-1" / "run"


def error_of(model, images):
    answers = model(to_unit_range(torch.from_numpy(images.pixels))).argmax(1).numpy()
    return 100 * np.mean(answers != images.labels)


def cut_off(content):
    return content[:-50]


def zero_the_end(content):
    """As a copy that reserved its space and was then stopped."""
    return content[: len(content) // 2].ljust(len(content), b"\0")


class Interrupter(nas.Progress):
    def advance(self, task, done, total):
        if task.startswith("Training") and done == 20:
            raise KeyboardInterrupt


@pytest.fixture
def interrupted(monkeypatch, tmp_path):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training_queue, "_SLICE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        nas.run_retrain(**SMALL, out="broken", progress=Interrupter())
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 60)
    return tmp_path / "broken"


def test_a_loaded_model_scores_what_its_result_says(digits, tmp_path):
    nas.run_retrain(**SMALL, out="run")
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert error_of(nas.load("run"), digits.read_test()[0]) == pytest.approx(result["test_error"], abs=1e-3)
    assert result["test_error"] < 15
    assert result["ptflops"]["params"] == result["params"]
    assert result["macs"] <= result["ptflops"]["macs"] < 1.02 * result["macs"]
    assert result.keys() >= {"latency_ms", "epochs", "train_seconds", "recipe", "seed", "data", "device", "versions"}


def test_a_resumed_run_ends_with_the_same_weights(interrupted, tmp_path, cli):
    flags = ("--arch", FIXTURES / "small.json", "--dataset", "digits", "--epochs", 1, "--latency-batch", 2)
    assert "at step 19 " in cli("retrain", *flags, "--out", interrupted)[1]
    nas.run_retrain(**SMALL, out="unbroken")
    torch.testing.assert_close(nas.load(interrupted).state_dict(), nas.load("unbroken").state_dict(), rtol=0, atol=0)
    assert not list(interrupted.glob("checkpoint*"))


@pytest.mark.parametrize("damage", [cut_off, zero_the_end])
def test_a_damaged_checkpoint_is_named_and_kept(interrupted, damage):
    checkpoint = interrupted / "checkpoint.safetensors"
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    with pytest.raises(nas.InputError, match=r"checkpoint\.safetensors is .*cut off"):
        nas.run_retrain(**SMALL, out=interrupted)
    with pytest.raises(nas.InputError, match="no finished run"):
        nas.load(interrupted)
    assert checkpoint.exists()


def test_a_folder_is_never_overwritten(tmp_path):
    first = nas.run_retrain(**SMALL, out="run")
    assert nas.run_retrain(**SMALL, out="run") == first
    with pytest.raises(nas.InputError, match="differs in: seed"):
        nas.run_retrain(**SMALL, out="run", seed=1)
    with pytest.raises(nas.InputError, match=r"differs in: .*channels"):
        nas.run_retrain(**SMALL, out="run", channels=1)
    with pytest.raises(nas.InputError, match=r"differs in: .*image size"):
        nas.run_retrain(**SMALL, out="run", image_size=20)
    with pytest.raises(nas.InputError, match="not empty"):
        nas.run_retrain(**SMALL, out=tmp_path)


def test_a_result_without_its_weights_does_not_pass_for_a_finished_run(tmp_path):
    nas.run_retrain(**SMALL | {"epochs": 0.1}, out="run")
    (tmp_path / "run/model.safetensors").unlink()
    with pytest.raises(nas.InputError, match="but not its weights"):
        nas.run_retrain(**SMALL | {"epochs": 0.1}, out="run")


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.safetensors", cut_off, "cut off"),
        ("model.safetensors", lambda _: b"", "cut off"),
        ("model.safetensors", zero_the_end, "checksum is wrong"),
        ("model.safetensors", lambda _: safetensors.torch.save({"other": torch.ones(1)}), "it has no"),
        ("result.json", cut_off, "malformed"),
        ("architecture.json", cut_off, "malformed"),
        ("architecture.json", lambda _: resolve_architecture("compact-tiny").to_json().encode(), "not the architec"),
    ],
)
def test_a_damaged_run_is_named_and_kept_and_never_passes_for_finished(file, damage, message):
    options = SMALL | {"epochs": 0.1, "out": "run"}
    nas.run_retrain(**options)
    (path := Path("run", file)).write_bytes(damaged := damage(path.read_bytes()))
    for use in (lambda: nas.run_retrain(**options), lambda: nas.load("run")):
        with pytest.raises(nas.InputError, match=f"{file} .*{message}"):
            use()
    assert path.read_bytes() == damaged


def test_another_runs_result_does_not_pass_for_this_ones():
    first, second = nas.run_retrain(**SMALL | {"epochs": 0.1}, seeds=2).runs
    shutil.copy(first / "result.json", second)
    with pytest.raises(nas.InputError, match=r"seed1.result\.json is from a run that differs in: seed"):
        nas.run_retrain(**SMALL | {"epochs": 0.1}, seeds=2)


def test_a_bug_while_resuming_is_not_blamed_on_the_checkpoint(interrupted, monkeypatch):
    monkeypatch.setattr("nas.training.trainer.Trainer.restore", lambda *_: torch.ones(2) + torch.ones(3))
    with pytest.raises(RuntimeError, match="must match the size"):
        nas.run_retrain(**SMALL, out=interrupted)


def test_a_network_that_fails_costs_the_others_nothing(monkeypatch, tmp_path):
    def first_seed_diverges(self, evaluation, *arguments):
        if evaluation.seed == 0:
            raise nas.TrainingError("diverged")
        return start(self, evaluation, *arguments)

    start = runner.Runner.start
    monkeypatch.setattr(runner.Runner, "start", first_seed_diverges)
    with pytest.raises(nas.TrainingError, match=r"small failed: diverged\. The other runs are finished"):
        nas.run_retrain(**SMALL | {"epochs": 0.1}, seeds=3)
    assert pd.read_csv(tmp_path / "runs/comparison.csv").seeds.tolist() == [2]


def test_a_run_repeated_on_other_hardware_takes_its_place_in_the_report(monkeypatch):
    nas.run_search(**TINY, trials=1)
    nas.run_retrain(pins=True, epochs=0.1, out="theirs")
    monkeypatch.setattr(runner, "describe_device", lambda _: "my laptop")
    nas.run_retrain(pins=True, epochs=0.1)
    assert [each.device.partition(",")[0] for each in read().runs] == ["my laptop"]


@pytest.mark.parametrize(
    ("archs", "options", "expected"),
    [
        (["compact-tiny"], {}, ("fast", 40)),
        (["shortnet2-43"], {}, ("fast", 10)),
        (["shortnet2-43", "compact-tiny"], {}, ("fast", 40)),
        (["compact-tiny"], {"epochs": 3}, ("fast", 3)),
        (["compact-tiny"], {"recipe": "shortnet"}, ("shortnet", 200)),
        (["shortnet2-43", "compact-accurate"], {}, ("long", 28)),
        (["compact-nano"], {}, ("light", 120)),
        (["compact-small"], {}, ("long", 96)),
        (["compact-medium"], {}, ("long", 40)),
        (["compact-accurate"], {"epochs": 3}, ("long", 3)),
        (["compact-accurate"], {"recipe": "fast"}, ("fast", 10)),
    ],
)
def test_a_preset_brings_its_own_recipe_and_length(digits, archs, options, expected):
    request = RetrainRequest(archs=archs, **options)
    recipe = choose_recipe(request, choose_architectures(request, None), digits.info, 1000)
    assert (recipe.name, recipe.epochs) == expected


def test_widening_scales_what_was_chosen_and_leaves_the_pins():
    nas.run_search(**TINY, trials=3)
    study = read()
    narrow = study.point(2).architecture
    pin, wide = choose_architectures(RetrainRequest(trials=[2], pins=True, widen=2), study)
    assert (pin,) == study.settings.pins
    assert [block.sources for block in wide.blocks] == [block.sources for block in narrow.blocks]
    assert wide.stem.channels == 2 * narrow.stem.channels
    assert [(block.growth, block.transition) for block in wide.blocks] == [
        (2 * block.growth, 2 * block.transition) for block in narrow.blocks
    ]
    with pytest.raises(nas.InputError, match="leaves the pins"):
        choose_architectures(RetrainRequest(pins=True, widen=2), study)


@pytest.mark.parametrize("factor", [0, -2, 11, float("nan")])
def test_a_factor_out_of_range_is_refused(cli, factor):
    status, output = cli("retrain", "--arch", "compact-tiny", "--dataset", "digits", "--widen", factor)
    assert status != 0 and "--widen must be 0.1 to 10" in output


def test_a_changed_test_set_does_not_get_the_old_error():
    arrays = {"x_train": noise(20, 16), "y_train": [0, 1] * 10, "y_test": [0, 1]}
    np.savez("d.npz", **arrays, x_test=noise(2, 16, seed=1))
    nas.run_retrain(**SMALL | {"dataset": "d.npz"})
    np.savez("d.npz", **arrays, x_test=noise(2, 16, seed=2))
    with pytest.raises(nas.InputError, match="the images scored"):
        nas.run_retrain(**SMALL | {"dataset": "d.npz"})


def test_running_out_of_memory_is_a_message(monkeypatch, cli):
    monkeypatch.setattr("nas.training.trainer.Trainer.step", lambda _: (_ for _ in ()).throw(MemoryError()))
    status, output = cli("retrain", "--arch", FIXTURES / "small.json", "--dataset", "digits")
    assert (status, output.splitlines()[-1]) == (1, "Error: small failed: out of memory.")


def test_only_retrain_without_validate_reads_the_test_set(tmp_path):
    root = write_folders(tmp_path / "d/train", noise(40, 16), "ab" * 20).parent
    (root / "test/a").mkdir(parents=True)
    (root / "test/a/unreadable.png").write_bytes(b"")
    nas.run_search(**TINY | {"dataset": root}, trials=1)
    progress, said = nas.Progress(), []
    progress.say = said.append
    (result,) = nas.run_retrain(trials=[0], epochs=1, validate=True, progress=progress).runs.values()
    assert "With --validate, it trains on 32 images and scores 8 others. The test set stays unread." in said
    assert (result.test_error, result.val_error, sum(result.score.counts)) == (None, result.score.error, 8)
    with pytest.raises(nas.InputError, match="unreadable"):
        nas.run_retrain(trials=[0], epochs=1)


def test_several_networks_on_paired_seeds_feed_a_table_and_the_report(monkeypatch):
    monkeypatch.setattr(
        "nas.storage.studies.points.useless_above", lambda _: 100
    )  # So short a training leaves most so.
    front = nas.run_search(**TINY, trials=3).study.front
    done = nas.run_retrain(front=True, pins=True, seeds=2, epochs=0.3)
    table, runs = pd.read_csv(done.comparison), pd.DataFrame(map(dict, done.runs.values()))
    assert set(table.name) == {"small", *(point.name for point in front)}
    means = runs.groupby("name").test_error.mean()
    assert table.difference[1] == pytest.approx(means[table.name[1]] - means["small"], abs=1e-3)
    assert table.difference_low[1] < table.difference[1] < table.difference_high[1]

    search, retrained = make_report(read()).views
    on_page = retrained.tables[1].rows
    assert sorted(row["at most"].value for row in on_page) == pytest.approx(sorted(table.difference_high[1:]), abs=1e-3)
    assert {mark.key: mark.error for mark in retrained.marks} == pytest.approx(
        dict(runs.groupby("key").test_error.mean())
    )
    assert [mark.error for mark in search.marks] == [point.error for point in read().points]
    assert "pairs of these networks" in retrained.note
    assert nas.run_retrain(pins=True, seeds=2, epochs=0.1, image_size=20).comparison != done.comparison


def test_each_network_is_set_against_every_pin_that_comes_before_it():
    stored = RunResult.read(STORED_RUN / "result.json")
    pins = [resolve_architecture(name) for name in ("baseline-43", "shortnet1-43")]
    keys = {"found": "a", "shortnet1-43": pins[1].key, "other": "b", "baseline-43": pins[0].key}
    runs = [
        stored.model_copy(update={"name": name, "key": key, "latency_ms": ms})
        for (name, key), ms in zip(keys.items(), (1, 3, 2, 6), strict=True)
    ]

    def contrasts(group):
        return [(row["name"], row["against"], row["speed"]) for row in difference_rows(group, own_latencies(group))]

    assert contrasts(compare_runs(runs, pins)) == [
        ("shortnet1-43", "baseline-43", "2.00×"),
        ("found", "baseline-43", "6.00×"),
        ("found", "shortnet1-43", "3.00×"),
        ("other", "baseline-43", "3.00×"),
        ("other", "shortnet1-43", "1.50×"),
    ]
    assert [against for _, against, _ in contrasts(compare_runs(runs))] == ["found"] * 3


def test_a_run_that_another_process_holds_is_left_to_it_and_awaited():
    folders = [Path(f"runs/small-digits-fast-0.1ep-seed{seed}") for seed in (0, 1)]
    held, said = RunFolder(folders[0]).lock(), []

    class Releasing(nas.Progress):
        def say(self, message):
            said.append(message)
            if message.startswith("Waiting for the other"):
                assert [bool(RunFolder(folder).finished()) for folder in folders] == [False, True]
                held.release()

    held.acquire()
    done = nas.run_retrain(**SMALL | {"epochs": 0.1}, seeds=2, progress=Releasing())
    assert list(done.runs) == folders
    assert sum(message.startswith("Waiting for the other") for message in said) == 1


def test_a_comparison_never_mixes_latencies_from_different_setups():
    stored = RunResult.read(STORED_RUN / "result.json")
    elsewhere = stored.model_copy(update={"name": "b", "key": "b", "latency_setup": Setup(hardware="board", batch=2)})
    assert [each.latency for each in compare_runs([stored, elsewhere])] == [stored.latency_ms, None]


def test_unbalanced_own_images_from_training_to_prediction(tmp_path, cli):
    labels = ["blue"] * 190 + ["réd"] * 10
    pixels = noise(200, 40) // 2
    pixels[:190, ..., 2] += 127
    pixels[190:, ..., 0] += 127
    root = write_folders(tmp_path / "photos", pixels, labels)
    (result,) = nas.run_retrain(**SMALL | {"dataset": root, "epochs": 4}, image_size=16, out="run").runs.values()
    assert [tuple(dict(each).values()) for each in result.classes] == [("blue", 38, 100), ("réd", 2, 100)]

    Image.fromarray(pixels[195]).resize((90, 60)).save("photo.jpg")
    assert cli("predict", "run", "photo.jpg")[1].startswith("photo.jpg\tréd\t")
    trained_on = load_data(DataSource().changed(root, image_size=16)).train
    expected = nas.load("run")(to_unit_range(torch.from_numpy(trained_on.pixels))).softmax(1).max(1).values
    predicted = torch.tensor([each.probability for each in nas.classify("run", sorted(root.glob("*/*")))])
    assert (expected[:, None] - predicted).abs().min(1).values.max() < 1e-6


def test_export_gives_one_file_that_onnx_runtime_runs_at_any_batch_size(tmp_path, digits, cli):
    assert cli("export", STORED_RUN, "--onnx", "out/model.onnx")[0] == 0
    (path,) = (tmp_path / "out").glob("[!.]*")
    assert b"site-packages" not in path.read_bytes()
    assert "BatchNormalization" not in {node.op_type for node in onnx.load(path).graph.node}
    session = onnxruntime.InferenceSession(path)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list("0123456789")
    images = to_unit_range(torch.from_numpy(digits.train.pixels[::200])).contiguous()
    logits = session.run(None, {"images": images.numpy()})[0]
    np.testing.assert_allclose(logits, nas.load(STORED_RUN)(images).detach(), atol=1e-3)


def test_an_export_that_disagrees_is_not_kept(tmp_path, monkeypatch):
    fold = onnx_export.fold_batch_norm

    def fold_badly(model):
        (folded := fold(model)).mean.zero_()
        return folded

    monkeypatch.setattr(onnx_export, "fold_batch_norm", fold_badly)
    with pytest.raises(nas.TrainingError, match="differ"):
        nas.export_onnx(STORED_RUN, "model.onnx")
    assert not (tmp_path / "model.onnx").exists()


def test_a_run_of_format_1_opens(digits):
    stored = json.loads((STORED_RUN / "result.json").read_text())
    assert error_of(nas.load(STORED_RUN), digits.read_test()[0]) == pytest.approx(stored["test_error"], abs=1e-3)


def test_a_study_of_format_1_opens_whole_and_goes_on(tmp_path):
    shutil.copytree(FIXTURES / "format-1" / "study", folder := tmp_path / "studies/fixture")
    stored = pd.read_csv(folder / "trials.csv")
    nas.write_report()
    pd.testing.assert_frame_equal(pd.read_csv(folder / "trials.csv")[stored.columns], stored)
    study = read()
    assert all(point.architecture.key == point.key for point in study.points)
    assert [view.name.partition(":")[0] for view in make_report(study).views] == ["Search", "Confirmed", "Retrained"]
    assert len(nas.run_search(study="fixture", trials=len(stored) + 1, confirm=0).study.trials) == len(stored) + 1


def test_the_front_is_retrained_without_its_useless_networks():
    study, _ = run_stubbed(8, pins=())
    cheapest = study.front[-1]
    study = with_errors(study, {each.trial.number: each.error / 4 for each in study.points if each is not cheapest})
    chosen = choose_architectures(RetrainRequest(front=True), study)
    assert study.front[-1].key == cheapest.key
    assert [each.key for each in chosen] == [point.key for point in study.front[:-1]]
