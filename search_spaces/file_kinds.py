"""Saying what a file is, when it was given in the place of another kind."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from search_spaces.errors import InputError

_BY_NAME = {"result.json": "a run's result", "settings.json": "a run's settings"}
_BY_ENDING = {
    ending: kind
    for kind, endings in {
        "a JSON file": ".json",
        "a TOML file": ".toml",
        "a YAML file": ".yaml .yml",
        "a Python program": ".py",
        "an ONNX model": ".onnx",
        "a file of weights": ".safetensors .pt .pth .ckpt",
        "a data set": ".npz .npy .parquet .mat",
        "an image": ".png .jpg .jpeg .bmp .gif .webp .avif .tif .tiff",
        "an archive": ".zip .tar .gz .tgz",
        "a database": ".db",
        "a table": ".csv",
        "a web page": ".html",
    }.items()
    for ending in endings.split()
}
_SNIFFED_BYTES = 1024


@contextmanager
def expecting(path: Path, ending: str | None, wanted: str) -> Iterator[None]:
    """If the block refuses `path`, and that is another kind of file, say so. No `ending` stands for a folder.

    The block goes first because the content decides: an architecture in a .txt file is one.
    """
    try:
        yield
    except InputError:
        if kind := _other_kind(path, ending):
            raise InputError(f"{path} is {kind}, not {wanted}.") from None
        raise


def _other_kind(path: Path, ending: str | None) -> str | None:
    if not path.is_file():
        return "a folder" if ending and path.is_dir() else None
    if kind := _BY_NAME.get(path.name.lower()):
        return kind
    if path.suffix.lower() == ending:
        return None
    if kind := _BY_ENDING.get(path.suffix.lower()):
        return kind
    if not ending:
        return "a file"
    with suppress(OSError), path.open("rb") as file:  # If it can't be read, the first error says so.
        return "a binary file" if b"\0" in file.read(_SNIFFED_BYTES) else None
    return None
