"""Choosing a device, and what each kind of device can do."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

from nas.wording import counted
from search_spaces.errors import InputError


def choose_device(name: str | None = None) -> torch.device:
    """The device named, else the accelerator that PyTorch finds, else the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = torch.device(name or accelerator or "cpu")
    except RuntimeError:
        raise InputError(f"'{name}' is not a device. Give cpu, cuda, cuda:1, mps or xpu.") from None
    if device.type == "cpu":
        return torch.device("cpu")
    if accelerator is None or accelerator.type != device.type:
        raise InputError(f"PyTorch finds no {device.type} device here. Leave the option out, or give cpu.")
    if (device.index or 0) >= (count := torch.accelerator.device_count()):
        raise InputError(f"There is no {device}: this machine has {count}, numbered from 0.")
    return torch.device(device.type, device.index or 0)


def describe_device(device: torch.device) -> str:
    """The hardware's name. Timings are comparable only where it is equal."""
    if device.type == "cpu":
        return f"{_cpu_name()}, {counted(torch.get_num_threads(), 'thread')}"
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


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def capture_graph(work: Callable[[], None], *, warm_up: Callable[[], None]) -> Callable[[], None]:
    """Record `work` as a CUDA graph without running it, and give the function that replays it.

    A graph knows only addresses: the caller must keep the tensors that `work` uses alive.
    """
    stream = _capture_stream(torch.cuda.current_device())
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        warm_up()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        work()
    return graph.replay


@cache
def _capture_stream(index: int) -> torch.cuda.Stream:
    """One for all captures: cuBLAS keeps a workspace for each stream that it has seen, for good."""
    return torch.cuda.Stream(index)


def _cpu_name() -> str:
    capabilities = torch.cpu.get_capabilities()
    return f"{capabilities.get('cpu_name') or platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
