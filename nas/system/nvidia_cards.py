"""Which NVIDIA GPUs there are, without torch."""

import os
from contextlib import suppress
from typing import NamedTuple

import pynvml


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]
    driver: str


def is_gpu_assigned() -> bool:
    """Whether this process was told to use a GPU. One that merely sits in the machine may be there for its screen."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1", "NoDevFiles"):
        return False
    return bool(os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS") or (visible and find_card()))


def find_card(index: int = 0) -> Card | None:
    """As the driver sees it, which needs no working CUDA. `index` counts the visible ones, as in cuda:1."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[index:]
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        handle = pynvml.nvmlDeviceGetHandleByIndex(int(visible[0]) if visible and visible[0].isdigit() else index)
        major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
        return Card(pynvml.nvmlDeviceGetName(handle), (major, minor), pynvml.nvmlSystemGetDriverVersion())
    return None
