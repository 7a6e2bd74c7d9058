import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from nas.models import classifier
from nas.models.classifier import logits_of
from nas.system import nvidia_cards
from nas.system.devices import choose_device
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.timer import Timer
from nas.training import trainer
from search_spaces.errors import InputError
from search_spaces.shapes import Shape
from tests.conftest import TINY_FLAGS
from tests.training.test_training import CPU, SMALL, model_of, trainer_of, training_of

without_gpu = pytest.mark.skipif(torch.accelerator.is_available(), reason="there is an accelerator")


@pytest.fixture
def machine(monkeypatch):
    """Makes the driver report a card, and PyTorch a build."""

    def equip(capability=(8, 0), driver="550.54.15", cuda="13.0", **variables):
        for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        answers = {
            "nvmlInit": None,
            "nvmlDeviceGetHandleByIndex": None,
            "nvmlDeviceGetCudaComputeCapability": capability,
            "nvmlDeviceGetName": "Card",
            "nvmlSystemGetDriverVersion": driver,
        }
        for name, answer in answers.items() if driver else ():
            monkeypatch.setattr(nvidia_cards.pynvml, name, lambda *_, answer=answer: answer)

    return equip


@without_gpu
@pytest.mark.parametrize(
    ("capability", "driver", "cuda", "cure"),
    [
        ((8, 0), "550.54.15", "13.0", "driver 550.54.15, .* built for CUDA 13.0. Install .*cu126"),
        ((7, 0), "580.65", None, "built for the CPU only. Install .*cu126"),
        ((9, 0), "580.65", None, "cu130"),
        ((12, 0), "580.65", "12.6", "cu130"),
        ((12, 0), "570.1", "13.0", "update it to 580"),
        ((8, 0), "470.82", "13.0", "update it to 525"),
        ((3, 7), "470.82", "13.0", "so old a card"),
        ((8, 0), "580.65", "13.0", "build suits it"),
        (None, None, "13.0", "no NVIDIA driver"),
    ],
)
def test_a_jobs_unusable_gpu_is_explained(machine, capability, driver, cuda, cure):
    machine(capability, driver, cuda, SLURM_JOB_GPUS="3", CUDA_VISIBLE_DEVICES="0")
    with pytest.raises(InputError, match=f"{cure}.*--device cpu"):
        choose_device()
    assert choose_device("cpu") == CPU


@without_gpu
@pytest.mark.parametrize(("variables", "flags"), [({"CUDA_VISIBLE_DEVICES": "0"}, []), ({}, ["--device", "cuda"])])
def test_a_search_stops_before_it_begins_on_an_unusable_gpu(machine, cli, variables, flags):
    machine(**variables)
    status, output = cli("search", *TINY_FLAGS, "--trials", 1, *flags)
    assert (status, "cu126" in output, Path("studies").exists()) == (2, True, False)


@without_gpu
@pytest.mark.parametrize(
    "equipment",
    [{}, {"SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": ""}, {"driver": None, "CUDA_VISIBLE_DEVICES": "0"}],
)
def test_a_process_that_was_given_no_gpu_takes_the_cpu(machine, equipment):
    machine(**equipment)
    assert choose_device() == CPU


def test_a_card_that_is_available_but_has_no_kernels_is_refused(machine, monkeypatch):
    def launch(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nmore")

    machine((6, 1), "580.65")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", launch)
    with pytest.raises(InputError, match=r"cuda:0 \(CUDA error: no kernel image.*capability 6\.1.*cu126"):
        choose_device()


def test_mps_takes_the_plain_layout():
    layouts = [classifier.memory_format(torch.device(name)) for name in ("mps", "cuda", "cpu")]
    assert layouts == [torch.contiguous_format, torch.channels_last, torch.channels_last]


def test_in_the_plain_layout_no_layer_meets_a_channels_last_tensor(digits, monkeypatch):
    def look(module, inputs):
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d | nn.AvgPool2d | nn.AdaptiveAvgPool2d):
            seen.update(tensor.is_contiguous() for tensor in (*inputs, *module.parameters()))

    seen = set()
    monkeypatch.setattr(classifier, "_UNSAFE_CHANNELS_LAST", ("cpu",))
    monkeypatch.setattr(trainer, "speed_up_on_cpu", lambda *_: ())
    with nn.modules.module.register_module_forward_pre_hook(look):
        (training := trainer_of(training_of(digits), CPU)).step()
        logits_of(training.finish(), digits.train.pixels[:4])
        Timer(TorchRuntime(CPU), 2, Shape.rgb(32)).time(model_of(SMALL))
    assert seen == {True}


@pytest.mark.parametrize(
    "switches",
    [
        "b.cudnn.conv.fp32_precision = 'ieee'; b.cuda.matmul.fp32_precision = 'tf32'",
        "b.fp32_precision = 'tf32'; b.mkldnn.matmul.fp32_precision = 'bf16'",
        "b.cudnn.allow_tf32 = False; torch.set_float32_matmul_precision('medium')",
    ],
)
def test_a_programs_float32_switches_neither_reach_a_timing_nor_change(switches):
    """In a process of its own, as the switches cannot be put back to their defaults."""
    program = f"""
import torch, nas
b, seen = torch.backends, set()
{switches}
def read():
    return [each.fp32_precision for each in (b.cudnn.conv, b.cuda.matmul, b.mkldnn.conv, b.mkldnn.matmul)]
before = read()
with torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: seen.update(read())):
    nas.time_architectures(["compact-tiny"], latency_batch=1, latency_device="cpu", runtime="torch")
assert seen == {{"ieee"}}, seen
assert read() == before and not b.cudnn.benchmark, (before, read())
general, b.fp32_precision = b.fp32_precision, "ieee"
assert b.mkldnn.conv.fp32_precision == "ieee", "it no longer follows the general switch"
b.fp32_precision = general
"""
    subprocess.run([sys.executable, "-c", program], check=True)
