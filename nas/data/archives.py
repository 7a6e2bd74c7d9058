"""Unpacking zip and tar archives: inside their folder, and within the size limit."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from compression.zstd import ZstdError
from pathlib import Path, PureWindowsPath

from filelock import FileLock

from nas.data.cache import stamps, text_digest
from nas.data.description import ARCHIVE_ENDING, MAX_DATA_BYTES, without_ending
from nas.system.files import cache_dir
from search_spaces.errors import InputError

_BLOCK_BYTES = 4096
"""What even an empty file takes on a disk."""
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, ZstdError, EOFError, OSError, RuntimeError)


def is_archive(name: str) -> bool:
    return bool(ARCHIVE_ENDING.search(name))


def unpacked(archives: Sequence[Path]) -> Path:
    """A folder in the cache with what the archives hold: with several, each in a folder of its name."""
    home = cache_dir() / "unpacked" / text_digest(archives)
    folder = home / text_digest(stamps(archives))
    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not folder.is_dir():
            shutil.rmtree(home, ignore_errors=True)
            try:
                room = MAX_DATA_BYTES
                for archive in archives:
                    name = without_ending(archive.name) if len(archives) > 1 else ""
                    room -= unpack(archive, home / "partial" / name, room)
                (home / "partial").rename(folder)
            finally:
                shutil.rmtree(home / "partial", ignore_errors=True)
    return folder


def unpack(archive: Path, folder: Path, room: int = MAX_DATA_BYTES) -> int:
    """Gives the bytes that it took. Nothing is written before all the names and sizes have been checked."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        if archive.suffix.lower() == ".zip":
            with _open_zip(archive) as zipped:
                for member in zipped.infolist():
                    member.filename = member.filename.replace("\\", "/")  # As Windows PowerShell writes them.
                size = _checked_size(archive, ((each.filename, each.file_size) for each in zipped.infolist()), room)
                zipped.extractall(folder, zipped.infolist())
        else:
            with tarfile.open(archive) as tarred:
                size = _checked_size(archive, ((each.name, each.size) for each in tarred), room)
                _check_end(tarred, room - size)
                tarred.extractall(folder, filter=_plain_data)
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno:  # The system's. Those of gzip and bz2 have no number.
            raise
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"Cannot unpack {archive}: {cause}. Get it again, or unpack it yourself.") from None
    return size


def _check_end(tarred: tarfile.TarFile, room: int) -> None:
    """tarfile takes a damaged or missing header for the end, and stops before the compressed stream's checksum."""
    stream = tarred.fileobj
    is_whole = stream.tell() == tarred.offset + tarfile.BLOCKSIZE
    while is_whole and (rest := stream.read(tarfile.RECORDSIZE)):
        room -= len(rest)
        is_whole = not any(rest) and room >= 0
    if not is_whole:
        raise tarfile.ReadError("it is cut off or damaged")


def _plain_data(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    """No devices or links that lead outside. The umask decides who may read a file, not the archive."""
    return tarfile.data_filter(member, folder).replace(mode=None, deep=False)  # type: ignore[arg-type]


def _open_zip(archive: Path) -> zipfile.ZipFile:
    try:  # macOS writes UTF-8 names without saying so.
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(archive)


def _checked_size(archive: Path, members: Iterable[tuple[str, int]], room: int) -> int:
    total = 0
    for name, size in members:
        if (path := PureWindowsPath(name)).anchor or ".." in path.parts:
            raise InputError(f"{archive} holds '{name}', which would lie outside its folder. Pack it again.")
        if (total := total + max(size, _BLOCK_BYTES)) > room:
            raise InputError(
                f"{archive} unpacks to more than the limit of {MAX_DATA_BYTES // 2**30} GiB. "
                "Unpack it yourself, and give the folder."
            )
    return total
