import subprocess
import sys
import weakref
from pathlib import Path

import pytest

import nas
from nas.models import folding
from nas.system import devices, memory
from nas.system.progress import Progress
from nas.timing import fitting
from nas.timing.footprint import Footprint, bytes_needed
from nas.timing.runtimes import onnx_runtime
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.timer import Timer
from search_spaces.errors import InputError
from search_spaces.shapes import Shape
from tests.conftest import TINY
from tests.training.test_training import CPU, SMALL, model_of

MIB, GIB = 2**20, 2**30
PINS = [model_of(name, Shape.rgb(224)) for name in ("shortnet2-43", "baseline-43")]


class Listener(Progress):
    said = ""

    def say(self, message):
        self.said += message


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Lays out the kernel's files for a process in these groups."""

    def lay_out(own, files):
        for name, content in ({"own": own} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    return lay_out


def group(folder, limit, used=0, cached=0):
    files = {"memory.max": limit, "memory.current": used, "memory.stat": f"anon 1\ninactive_file {cached}"}
    return {f"{folder}/{name}": content for name, content in files.items()}


def leave_free(monkeypatch, count):
    for runtime in (devices, onnx_runtime):
        monkeypatch.setattr(runtime, "free_bytes", lambda wanted: count)


def test_the_tightest_limit_above_a_job_counts_and_the_file_cache_is_free(cgroups):
    cgroups(
        "0::/slurm/job/task", group("slurm", 9000) | group("slurm/job", 1000, 700, 200) | group("slurm/job/task", "max")
    )
    assert memory.free_bytes() == 500


def test_a_container_with_version_1_groups_sees_its_own_at_the_root(cgroups):
    files = {"limit_in_bytes": 1000, "usage_in_bytes": 700, "stat": "active_file 1\ntotal_active_file 100"}
    cgroups("5:cpu:/docker/a\n4:memory:/docker/a\n0::/", {f"memory/memory.{name}": v for name, v in files.items()})
    assert memory.free_bytes() == 400


def test_without_groups_the_machines_memory_counts(cgroups):
    assert memory.free_bytes() == pytest.approx(memory.psutil.virtual_memory().available, rel=0.5)


@pytest.mark.parametrize(("size", "free", "batch"), [(32, 4, 100), (224, 64, 100), (224, 16, 16), (224, 4, 4)])
def test_the_default_batch_shrinks_until_the_pins_fit_and_says_so(monkeypatch, size, free, batch):
    leave_free(monkeypatch, free * GIB)
    pins = [model_of(pin.name, Shape.rgb(size)) for pin in PINS]
    assert Timer(TorchRuntime(CPU), None, Shape.rgb(size), progress := Listener(), to_fit=pins).setup.batch == batch
    assert progress.said.partition(":")[0] == (f"Timing at batch {batch}, not 100" if batch < 100 else "")


def test_a_given_batch_that_does_not_fit_is_refused_with_one_that_does(monkeypatch):
    leave_free(monkeypatch, 16 * GIB)
    with pytest.raises(InputError, match=r"baseline-43 on a batch of 100 at 224×224 .* 16 GiB .*--latency-batch 64"):
        Timer(TorchRuntime(CPU), 100, Shape.rgb(224), to_fit=PINS)
    assert Timer(TorchRuntime(CPU), 64, Shape.rgb(224), to_fit=PINS).setup.batch == 64


@pytest.mark.parametrize(
    "flags",
    [
        ("search", "--dataset", "digits"),
        ("retrain", "--dataset", "digits", "--arch", "baseline-43"),
        ("latency", "--arch", "baseline-43"),
    ],
)
def test_a_command_is_refused_before_it_starts(monkeypatch, cli, flags):
    leave_free(monkeypatch, 8 * GIB)
    monkeypatch.delattr("nas.models.builder.build_network")
    status, output = cli(*flags, "--image-size", 224, "--latency-batch", 100)
    assert (status, "Give --latency-batch 8." in output) == (2, True)
    assert not Path("studies").exists()


def test_a_study_keeps_its_shrunken_batch_when_more_memory_is_free(monkeypatch):
    options = TINY | {"latency_batch": None}
    leave_free(monkeypatch, 40 * MIB)
    batch = nas.run_search(**options, trials=1).study.settings.setup.batch
    leave_free(monkeypatch, 40 * GIB)
    assert nas.run_search(**options, trials=2).study.settings.setup.batch == batch < 100


def test_a_network_that_does_not_fit_is_never_built(monkeypatch):
    leave_free(monkeypatch, 100 * MIB)
    monkeypatch.delattr("nas.models.builder.build_network")
    with pytest.raises(MemoryError, match="Lower --image-size"):
        Timer(TorchRuntime(CPU), 100, Shape.rgb(224)).time(PINS[1])


def test_a_round_too_large_for_the_memory_is_timed_in_groups(monkeypatch):
    def fold(network):
        alive.add(folded := original(network))
        counts.append(len(alive))
        return folded

    original, alive, counts = folding.fold_batch_norm, weakref.WeakSet(), []
    monkeypatch.setattr(folding, "fold_batch_norm", fold)
    monkeypatch.setattr(fitting, "footprint", lambda *_: Footprint(weights=GIB, activations=1))
    leave_free(monkeypatch, 5.5 * GIB)  # Two networks, the reference, and two copies while one is folded.
    timings = Timer(TorchRuntime(CPU), 2, Shape.rgb(32), progress := Listener()).time_together(
        list(map(model_of, [SMALL, SMALL, SMALL, "shortnet2-43", SMALL]))
    )
    assert counts == [1, 2, 3, 2, 3, 2]  # With the reference network.
    assert max(timings, key=lambda timing: timing.ms) is timings[3]
    assert "5 networks in 3 groups" in progress.said


def test_cuda_graphs_each_keep_their_activations():
    def growth(graphed):
        one = [Footprint(weights=0, activations=GIB)]
        return bytes_needed(one * 3, 1, graphed=graphed) - bytes_needed(one, 1, graphed=graphed)

    assert (growth(False), growth(True)) == (0, 2.5 * GIB)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_the_estimate_is_above_what_a_timing_takes_but_not_far(runtime):
    program = f"""
import re, psutil, torch
from nas.timing.timer import Timer
from search_spaces.presets import resolve_architecture
from nas.models.model import PlannedModel, Shape
from nas.timing.runtimes.choice import choose_runtime
network = PlannedModel(resolve_architecture("baseline-43"), Shape.rgb(224), 10)
timer = Timer(choose_runtime("{runtime}", "cpu"), 1, network.shape)
import nas.models.builder
before = psutil.Process().memory_info().rss
timer.time(network)
peak = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(timer._memory._needed([network], 1) / (peak - before))
"""
    assert 1 < float(subprocess.check_output([sys.executable, "-c", program])) < 3
