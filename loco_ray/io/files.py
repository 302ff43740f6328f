"""Reading our own files, writing atomically, and hashing."""

import hashlib
import json
import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from loco_ray.errors import InputError, located
from loco_ray.io.storage import Location, StorePath, download, files_in, open_bytes, remove, upload
from loco_ray.io.text import read_saved_text

# Nodes that share a disk each unpack the upload afresh, which leaves any process inside it with no working directory.
_UPLOAD = Path(os.environ["PWD"]) if "working_dir_files" in os.environ.get("PWD", "") else None


def read_bytes(path: Location) -> bytes:
    with open_bytes(path) as file:
        return file.read()


def read_json(path: Location) -> Any:
    try:
        return json.loads(read_saved_text(path))
    except json.JSONDecodeError as error:
        raise located(path, error.lineno, f"not valid JSON: {error.msg}.") from None


@contextmanager
def atomic(target: Location, last: str = "") -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which takes `target`'s name only once it is whole.

    What it replaces keeps its permissions, and a link stays a link. An object store has no such step for a folder.
    There, the file named `last` appears after all the others.
    """
    with _writing(target):
        if isinstance(target, StorePath):
            with tempfile.TemporaryDirectory(prefix="loco-ray-") as scratch:
                yield Path(scratch, target.name)
                upload(Path(scratch, target.name), target, last)
            return
        real = Path(os.path.realpath(target))
        real.parent.mkdir(parents=True, exist_ok=True)
        scratch_folder = Path(tempfile.mkdtemp(".tmp", f".{real.name[:50]}.", real.parent))  # Only we can enter it.
        draft = scratch_folder / (target.name if target.suffix else real.name)
        try:
            if real.is_file():
                draft.touch(0o600)
            yield draft
            _copy_permissions(real, draft)
            if draft.is_dir() and real.is_dir():
                os.replace(real, scratch_folder / f"{draft.name}.old")
            os.replace(draft, real)
        finally:
            remove(scratch_folder)


def _copy_permissions(old: Path, new: Path) -> None:
    """Gives `new` the owner, group, mode and access list of `old`, if there is one, and so for a folder's files."""
    if not old.exists() or old.is_dir() != new.is_dir():
        return
    for inner in new.iterdir() if new.is_dir() else ():
        _copy_permissions(old / inner.name, inner)
    before = old.stat()
    with suppress(OSError):  # Only root may give a file away, and some disks have no permissions.
        os.chown(new, -1, before.st_gid)
        os.chown(new, before.st_uid, -1)
    with suppress(OSError):
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != before.st_gid:  # The group's rights were meant for other people.
            new.chmod(stat.S_IMODE(before.st_mode) & ~stat.S_IRWXG)


def require_place(target: Location) -> None:
    """Refuses a name that `atomic` could not give to a file. It tries the place, and leaves nothing there."""
    with _writing(target):
        if target.is_dir() or (isinstance(target, Path) and target.exists() and not target.is_file()):
            raise located(target, None, "this is a folder or a device. Name a file.")
        if isinstance(target, Path):
            nearest = next(folder for folder in Path(os.path.realpath(target)).parents if folder.exists())
            tempfile.NamedTemporaryFile(dir=nearest, prefix=f".{target.name}.", suffix=".tmp").close()
            return
    probe = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    write_text(probe, "")
    with suppress(InputError):  # Writing needs no right to delete.
        remove(probe)


@contextmanager
def _writing(target: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error).rstrip(".")
        raise located(target, None, f"cannot be written: {cause}.") from error


def write_text(path: Location, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Location, document: Any) -> None:
    write_text(path, json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def hash_file(path: Location) -> str:
    with open_bytes(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True, default=str).encode()).hexdigest()


def folder_signature(folder: Location) -> str:
    """A hash of the files' names, sizes and times. Hashing gigabytes would delay every start."""
    return "folder-" + hash_json(files_in(folder))[:16]


def node_copy(folder: Location) -> Path:
    """A stored folder on this node's disk, fetched once for all of its processes."""
    if not isinstance(folder, StorePath):
        return folder
    from filelock import FileLock

    copy = default_cache_dir() / "copies" / hash_json([str(folder), folder_signature(folder)])[:16]
    with FileLock(f"{copy}.lock"):
        if not copy.exists():
            with atomic(copy) as draft:
                download(folder, draft)
    return copy


def in_job_upload() -> bool:
    """Whether the working directory is the copy that `ray job submit` makes, and deletes afterwards."""
    return _UPLOAD is not None


def leave_the_upload() -> None:
    """Moves a worker out of the job's upload, since torch cannot be imported from a folder that is deleted."""
    if _UPLOAD:
        os.chdir(tempfile.gettempdir())


def working_directory() -> Path:
    return _UPLOAD or Path.cwd()


def lasting_directory() -> Path:
    return Path.home() / "loco-ray" if _UPLOAD else Path.cwd()


def default_cache_dir() -> Path:
    if chosen := os.environ.get("LOCO_RAY_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "loco-ray"


def require_format(path: Location, document: Any, newest: int) -> dict[str, Any]:
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise located(path, None, "not a file of loco-ray's: it has no format_version.")
    if version > newest:
        raise located(path, None, f"this is format {version}, and this release reads up to {newest}. Upgrade loco-ray.")
    return document


@contextmanager
def appendable(log: Location) -> Iterator[Path]:
    """Yields a local file to append to. A stored object cannot grow, so it gets the text at the end."""
    if isinstance(log, Path):
        yield log
        return
    with tempfile.NamedTemporaryFile(suffix=".log") as local:
        try:
            yield Path(local.name)
        finally:
            with suppress(InputError), atomic(log) as draft:  # The job's own error matters more.
                draft.write_bytes((log.read_bytes() if log.exists() else b"") + local.read())
