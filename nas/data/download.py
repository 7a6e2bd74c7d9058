"""Downloading a public data set, once, into the user's cache."""

import shutil
import threading
from concurrent.futures import Future
from pathlib import Path
from urllib.parse import urlsplit

import pooch
import requests
from filelock import FileLock

from nas.data.catalog import CATALOG, Download, PublicData
from nas.data.public import read_public
from nas.files import cache_dir
from nas.progress import SILENT, Progress
from search_spaces.errors import InputError, look_up

ANSWER_SECONDS = 9.0
STALL_SECONDS = 60.0


def fetch_data(dataset: str, *, data_dir: str | Path | None = None, progress: Progress = SILENT) -> Path:
    """The folder of the verified official files, under `data_dir` or else the cache."""
    data = look_up("data set to download", dataset, CATALOG)
    folder = Path(data_dir or cache_dir()).expanduser() / data.name
    if _is_filled(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging, failures = folder.with_name(f".{data.name}.partial"), []
    with FileLock(folder.with_name(f".{data.name}.lock")):
        for downloads in (data.mirror_downloads(), data.originals):
            if _is_filled(folder):
                break
            host = urlsplit(downloads[0].url).hostname
            progress.say(f"Downloading {data.name} from {host} to {folder}")
            try:
                shutil.rmtree(staging, ignore_errors=True)
                _download(data, downloads, staging, progress)
                staging.rename(folder)
            except (requests.RequestException, TimeoutError, ValueError) as error:
                failures.append(f"{host}: {'no connection' if isinstance(error, requests.ConnectionError) else error}")
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    if not _is_filled(folder):
        raise InputError(
            f"Could not download {data.name} ({'; '.join(failures)}). Give a folder that holds it with "
            "--data-dir, or try --dataset digits, which needs no download."
        )
    return folder


def _is_filled(folder: Path) -> bool:
    return any(folder.glob("*"))


def _download(data: PublicData, downloads: tuple[Download, ...], staging: Path, progress: Progress) -> None:
    _await_answer(downloads[0].url)
    pooch.get_logger().setLevel("ERROR")
    for download in downloads:
        name = download.url.rpartition("/")[2]
        bar = _Bar(f"Downloading {name}", progress)
        downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=STALL_SECONDS)
        path = Path(pooch.retrieve(download.url, download.checksum, name, staging, downloader=downloader))
        if name.endswith(".tar.gz"):
            shutil.unpack_archive(path, staging, filter="data")
            path.unlink()
    for split in data.counts:
        if not read_public(data, staging, split, progress, keep=False).official:
            raise ValueError(f"its {split} images are not the official ones")


def _await_answer(url: str) -> None:
    """A socket's time-out starts afresh for each of a host's addresses, and name look-up has none."""
    answer: Future[None] = Future()

    def ask() -> None:
        try:
            requests.head(url, timeout=ANSWER_SECONDS)
            answer.set_result(None)
        except requests.RequestException as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        answer.result(ANSWER_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"no answer in {ANSWER_SECONDS:.0f} s") from None


class _Bar:
    """The progress bar that pooch expects."""

    def __init__(self, task: str, progress: Progress) -> None:
        self.total = self._done = 0
        self._task, self._progress = task, progress

    def update(self, count: int) -> None:
        self._done += count
        if self._done < self.total:
            self._progress.advance(self._task, self._done, self.total)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        self._progress.advance(self._task, 1, 1)
