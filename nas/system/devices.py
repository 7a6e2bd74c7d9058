"""Choosing a device, and what each kind of device can do."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from nas.system.gpu_support import explain_unusable
from nas.system.memory import free_bytes
from nas.system.nvidia_cards import find_card, is_gpu_assigned
from nas.system.wording import counted
from search_spaces.errors import InputError


def choose_device(name: str | None = None) -> torch.device:
    """The device named, else the accelerator that PyTorch finds, else the CPU."""
    # Read as CUDA starts. With its default of 8 queues, the streams of several trainings wait for each other.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = torch.device(name or accelerator or "cpu")
    except RuntimeError:
        raise InputError(f"'{name}' is not a device. Give cpu, cuda, cuda:1, mps or xpu.") from None
    if accelerator is None and ((device.type == "cuda" and find_card()) or (not name and is_gpu_assigned())):
        raise _unusable_gpu("PyTorch cannot use the GPU that it was given.", device.index or 0)
    if device.type == "cpu":
        return torch.device("cpu")
    if accelerator is None or accelerator.type != device.type:
        raise InputError(f"PyTorch finds no {device.type} device here. Leave the option out, or give cpu.")
    if (device.index or 0) >= (count := torch.accelerator.device_count()):
        raise InputError(f"There is no {device}: this machine has {count}, numbered from 0.")
    device = torch.device(device.type, device.index or 0)
    if device.type == "cuda":
        _check_kernels(device)
    return device


def _check_kernels(device: torch.device) -> None:
    """CUDA counts as available also on a card that PyTorch or cuDNN has no kernels for."""
    try:
        ones = torch.ones(2, 8, 4, 4, device=device)
        torch.nn.functional.conv2d(ones, ones).sum().item()
    except RuntimeError as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise _unusable_gpu(f"PyTorch cannot run on {device} ({reason}).", device.index) from None


def _unusable_gpu(problem: str, index: int) -> InputError:
    return InputError(f"{problem} {explain_unusable(find_card(index))} To go on without it, give --device cpu.")


def describe_device(device: torch.device) -> str:
    return hardware_name(device) + f", {counted(torch.get_num_threads(), 'thread')}" * (device.type == "cpu")


def hardware_name(device: torch.device) -> str:
    if device.type == "cpu":
        return _cpu_name()
    if device.type in ("cuda", "xpu"):
        return str(torch.get_device_module(device).get_device_name(device))
    return f"{device.type} on {_cpu_name()}"


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is several times slower than float32."""
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    if device.type in ("cuda", "xpu"):
        return bool(torch.get_device_module(device).is_bf16_supported(including_emulation=False))
    return False


def activate(device: torch.device) -> None:
    """Make `device` the one that streams and graphs use, and set its allocator up for repeated steps."""
    if device.type in ("cuda", "xpu"):
        torch.accelerator.set_device_index(device)
    elif device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        # By default glibc hands large blocks back to the kernel, and every step pays to fault them in again.
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**28)


def synchronise(device: torch.device) -> None:
    if device.type not in ("cpu", "meta"):
        torch.accelerator.synchronize(device)


def free_bytes_on(device: torch.device, wanted: int) -> int:
    """What the allocator keeps for later is given back first, if `wanted` bytes are not free without it."""
    if device.type not in ("cuda", "xpu"):
        return free_bytes(wanted)
    module = torch.get_device_module(device)
    if wanted > module.mem_get_info(device)[0]:
        module.empty_cache()
    return int(module.mem_get_info(device)[0])


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def capture_graph(work: Callable[[], None]) -> Callable[[], None]:
    """Record `work` as a CUDA graph without running it, and give the function that replays it.

    The current stream must be one of its own, on which `work` has run before: cuBLAS has one workspace for each stream.
    A graph knows only addresses, so the caller must keep the tensors that `work` uses alive.
    """
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        work()
    return graph.replay


def _cpu_name() -> str:
    capabilities = torch.cpu.get_capabilities()
    return f"{capabilities.get('cpu_name') or platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
