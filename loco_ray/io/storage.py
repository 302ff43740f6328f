"""A place for files: a local path, or one in an object store that answers the same few calls."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeAlias

from loco_ray.errors import InputError, located

STORAGE_VARIABLE = "LOCO_RAY_STORAGE"

_CHUNK = 2**23
_SCHEMES = ("s3", "gs")


@dataclass(frozen=True)
class StorePath:
    """`options` is the URI's query, such as an endpoint. Credentials come from the environment of each process."""

    scheme: str
    key: PurePosixPath
    """It starts with the bucket."""
    options: str = ""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.key}{self.options and '?'}{self.options}"

    def __truediv__(self, name: str | Path) -> "StorePath":
        return replace(self, key=self.key / name)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def stem(self) -> str:
        return self.key.stem

    @property
    def suffix(self) -> str:
        return self.key.suffix

    @property
    def parent(self) -> "StorePath":
        return replace(self, key=self.key.parent)

    @property
    def filesystem(self) -> Any:
        return _filesystem(f"{self.scheme}://{self.key.parts[0]}?{self.options}")

    def with_name(self, name: str) -> "StorePath":
        return self.parent / name

    def with_suffix(self, suffix: str) -> "StorePath":
        return replace(self, key=self.key.with_suffix(suffix))

    def absolute(self) -> "StorePath":
        return self

    def exists(self) -> bool:
        return self._kind() != "NotFound"

    def is_dir(self) -> bool:
        return self._kind() == "Directory"

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_file(str(self.key)) as file:
            return file.read()

    def open(self, mode: str = "r", encoding: str | None = None) -> Any:
        """For reading only: `files.atomic` writes."""
        file = io.BufferedReader(self.filesystem.open_input_file(str(self.key)), _CHUNK)
        return file if mode == "rb" else io.TextIOWrapper(file, encoding)

    def _kind(self) -> str:
        with _reaching(self):
            return self.filesystem.get_file_info(str(self.key)).type.name


Location: TypeAlias = Path | StorePath


class Entry(NamedTuple):
    name: str
    size: int
    modified: int


def location(text: str | Location) -> Location:
    if isinstance(text, StorePath):
        return text
    scheme, is_uri, rest = str(text).partition("://")
    if not is_uri or scheme == "file":
        return Path(rest if is_uri else text).expanduser()
    key, _, options = rest.partition("?")
    bucket = key.partition("/")[0]
    if "@" in bucket or ":" in bucket:
        raise InputError("a storage URI must hold no credentials, since it is stored. Put them in the environment.")
    if scheme not in _SCHEMES or not bucket:
        raise InputError(f"{text} is not a local path, s3://BUCKET/... or gs://BUCKET/....")
    return StorePath(scheme, PurePosixPath(key), options)


@contextmanager
def open_bytes(path: Location) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise located(path, None, f"cannot be read: {error.strerror or error}.") from None


def files_in(folder: Location) -> list[Entry]:
    """The folder's own files, sorted by name. Empty where there is no such folder."""
    if isinstance(folder, Path):
        stats = {path.name: path.stat() for path in folder.glob("*") if path.is_file()}
        return sorted(Entry(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items())
    from pyarrow.fs import FileSelector

    with _reaching(folder):
        found = folder.filesystem.get_file_info(FileSelector(str(folder.key), allow_not_found=True))
    return sorted(Entry(info.base_name, info.size, info.mtime_ns) for info in found if info.is_file)


def remove(path: Location) -> None:
    """Deletes a file or a folder, if it is there."""
    if isinstance(path, Path):
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            path.unlink()
    elif path.exists():
        with _reaching(path):
            if not path.is_dir():
                path.filesystem.delete_file(str(path.key))
                return
            # After the files, pyarrow deletes an object that marks the folder, and on GCS fails if there is none.
            with suppress(FileNotFoundError):
                path.filesystem.delete_dir(str(path.key))


def upload(source: Path, target: StorePath, last: str = "") -> None:
    """Uploads a file or a folder. A folder appears file by file, so the one named `last` marks it as complete."""
    if source.is_dir():
        remove(target)
        for path in sorted(source.iterdir(), key=lambda path: path.name == last):
            upload(path, target / path.name)
    else:
        _copy_file(source, target)


def download(source: StorePath, target: Path) -> None:
    """Downloads a file, or a folder's own files."""
    if source.is_dir():
        target.mkdir()
        for entry in files_in(source):
            download(source / entry.name, target / entry.name)
    else:
        with _reaching(source):
            _copy_file(source, target)


def _copy_file(source: Location, target: Location) -> None:
    """Copies one file. Given a folder, pyarrow would copy in any order, and take subfolders too."""
    from pyarrow.fs import LocalFileSystem, copy_files

    def named(path: Location) -> tuple[str, Any]:
        return (str(path.absolute()), LocalFileSystem()) if isinstance(path, Path) else (str(path.key), path.filesystem)

    copy_files(named(source)[0], named(target)[0], named(source)[1], named(target)[1], chunk_size=_CHUNK)


@contextmanager
def on_disk(source: Location) -> Iterator[Path]:
    """Yields a local path to the file or folder, for a library that takes no other."""
    if isinstance(source, Path):
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="loco-ray-") as scratch:
        download(source, Path(scratch, source.name))
        yield Path(scratch, source.name)


@cache
def _filesystem(uri: str) -> Any:
    from pyarrow import ArrowException
    from pyarrow.fs import FileSystem

    try:
        return FileSystem.from_uri(uri)[0]
    except ArrowException as error:
        raise OSError(str(error)) from None


@contextmanager
def _reaching(path: StorePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise located(path, None, f"cannot be reached: {error} Check the bucket and the credentials.") from error
