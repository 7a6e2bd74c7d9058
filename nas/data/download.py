"""Downloading a public data set, once, into the user's cache."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from nas.data.archives import unpack
from nas.data.catalog import CATALOG, Download, PublicData
from nas.data.public import read_public
from nas.data.transfer import TransferError, await_answer, transfer
from nas.system.files import cache_dir
from nas.system.progress import SILENT, Progress
from search_spaces.errors import InputError, look_up


def fetch_data(dataset: str, *, data_dir: str | Path | None = None, progress: Progress = SILENT) -> Path:
    """The folder of the verified official files, under `data_dir` or else the cache."""
    data = look_up("data set to download", dataset, CATALOG)
    folder = Path(data_dir or cache_dir()).expanduser() / data.name
    if _is_filled(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    unfinished, failures = folder.with_name(f".{data.name}.partial"), []
    sources = {"mirror": (data.mirror_downloads(), _hub_token()), "original": (data.originals, None)}
    with FileLock(folder.with_name(f".{data.name}.lock")):
        if _is_filled(folder):
            return folder
        for source, (downloads, token) in sources.items():
            host, staging = urlsplit(downloads[0].url).hostname, unfinished / source
            progress.say(f"Downloading {data.name} from {host} to {folder}")
            try:
                await_answer(downloads[0].url)
                _download_verified(data, downloads, token, staging, progress)
            except (TransferError, ValueError) as error:
                failures.append(f"{host}: {error}")
                progress.say(f"Giving up on {failures[-1]}")
                continue
            staging.rename(folder)
            shutil.rmtree(unfinished, ignore_errors=True)
            return folder
    is_begun = any(path.stat().st_size for path in unfinished.glob("*/*"))
    raise InputError(
        f"Could not download {data.name} ({'; '.join(failures)}). "
        f"{'What has arrived is kept, and the same command goes on from there. ' * is_begun}"
        "Give a folder that holds it with --data-dir, or try --dataset digits, which needs no download."
    )


def _is_filled(folder: Path) -> bool:
    return any(folder.glob("*"))


def _hub_token() -> str | None:
    token = os.environ.get("HF_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]*", token):  # The HTTP client's own error would quote it.
        raise InputError("HF_TOKEN holds a space, a line break or a character that no token has. Mend or unset it.")
    return token or None


def _download_verified(
    data: PublicData, downloads: tuple[Download, ...], token: str | None, staging: Path, progress: Progress
) -> None:
    """Files that fail the checks are removed. If an earlier command began them, they get a second, fresh start."""
    is_resumed = _is_filled(staging)
    try:
        _download(data, downloads, token, staging, progress)
    except ValueError:
        shutil.rmtree(staging)
        if not is_resumed:
            raise
        _download_verified(data, downloads, token, staging, progress)


def _download(
    data: PublicData, downloads: tuple[Download, ...], token: str | None, staging: Path, progress: Progress
) -> None:
    staging.mkdir(parents=True, exist_ok=True)
    for download in downloads:
        name = download.url.rpartition("/")[2]
        if not (path := staging / name).exists():
            transfer(download.url, path, token, progress)
        if download.checksum and download.checksum != f"md5:{_md5(path)}":
            raise ValueError(f"the MD5 sum of {name} is not the official one")
        if name.endswith(".tar.gz"):
            unpack(path, staging)
    for split in data.counts:
        if not read_public(data, staging, split, progress, keep=False).official:
            raise ValueError(f"its {split} images are not the official ones")
    for archive in staging.glob("*.tar.gz"):
        archive.unlink()


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
