"""Weights and checkpoints as safetensors files, with the checksum that the format lacks."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from nas.system.files import write_whole
from search_spaces.errors import InputError

_CHECKSUM = "nas_crc32"


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata = {"format": "pt", _CHECKSUM: _checksum(plain)}
    write_whole(path, safetensors.torch.save(plain, metadata))


def load_tensors(path: Path, expected: Mapping[str, Tensor], cure: str) -> dict[str, Tensor]:
    """Refuses a file without the names and shapes of `expected`, or that fails the checksum which it carries."""

    def refusal(cause: object) -> InputError:
        return InputError(f"{path} is missing, cut off, damaged or not this run's ({cause}). {cure}")

    try:
        tensors = safetensors.torch.load(path.read_bytes())
        with safe_open(path, "numpy") as file:
            checksum = (file.metadata() or {}).get(_CHECKSUM)
    except (SafetensorError, FileNotFoundError) as error:
        raise refusal(error) from None
    if checksum and checksum != _checksum(tensors):
        raise refusal("its checksum is wrong")
    for name, tensor in expected.items():
        if name not in tensors or tensors[name].shape != tensor.shape:
            raise refusal(f"it has no {name} of shape {list(tensor.shape)}")
    return tensors


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(name.encode() + tensors[name].numpy().tobytes(), crc)
    return f"{crc:08x}"
