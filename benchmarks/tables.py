"""Measurements that take long, kept a row at a time so that a stopped benchmark goes on."""

from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from nas.system.files import host_lock_dir, write_whole


def has_row(path: Path, **cells: Any) -> bool:
    return path.exists() and bool(
        (pd.read_csv(path, dtype={"key": str})[list(cells)] == pd.Series(cells)).all(axis=1).any()
    )


def add_row(path: Path, **cells: Any) -> None:
    print(cells, flush=True)
    with FileLock(host_lock_dir() / "benchmark-table"):
        before = path.read_text() if path.exists() else ""
        write_whole(path, before + pd.DataFrame([cells]).to_csv(index=False, header=not before))
