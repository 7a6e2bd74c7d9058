"""From what a user asks for, and what a study has stored, to a runtime. Only PyTorch's imports torch."""

from typing import get_args

from nas.system.cpu import default_threads, usable_cores
from nas.system.device_lock import CPU
from nas.system.nvidia_cards import find_card
from nas.system.wording import counted
from nas.timing.runtimes.runtime import Runtime
from nas.timing.setup import RuntimeName, Setup
from search_spaces.errors import InputError, look_up


def choose_runtime(
    name: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    *,
    stored: Setup | None = None,
    usual_device: str | None = None,
) -> Runtime:
    """What is not given follows `stored`, and then the device. `usual_device` is where training runs."""
    if name is not None:
        look_up("runtime", name, dict.fromkeys(get_args(RuntimeName), True))
    on_cpu = stored if stored and stored.threads else None
    if device is None and (threads is not None or (name or (on_cpu.runtime if on_cpu else "torch")) != "torch"):
        device = CPU
    if (device or usual_device or ("cuda" if find_card() else CPU)).partition(":")[0] != CPU:
        from nas.system.devices import choose_device
        from nas.timing.runtimes.eager_torch import TorchRuntime

        if name not in (None, "torch") or threads is not None:
            given = "--latency-threads" if name in (None, "torch") else f"--runtime {name}"
            raise InputError(f"{given} is for the CPU, not for {device}. Leave it out, or give --latency-device cpu.")
        if (chosen := choose_device(device or usual_device)).type != CPU:
            return TorchRuntime(chosen)
    return _on_cpu(name or (on_cpu.runtime if on_cpu else "onnx"), _threads(threads, on_cpu))


def _threads(given: int | None, stored: Setup | None) -> int:
    """More threads than cores would wait for each other, and every timing would count as disturbed."""
    cores = usable_cores()
    if given is not None and not 1 <= given <= cores:
        raise InputError(f"--latency-threads must be 1 to {cores}, not {given}: {counted(cores, 'core')} can be used.")
    return given or min(cores, (stored.threads if stored else None) or default_threads())


def _on_cpu(name: str, threads: int) -> Runtime:
    if name == "torch":
        from nas.system.devices import choose_device
        from nas.timing.runtimes.eager_torch import TorchRuntime

        return TorchRuntime(choose_device(CPU), threads)
    from nas.timing.runtimes.onnx_runtime import OnnxRuntime

    return OnnxRuntime(threads, int8=name == "onnx-int8")
