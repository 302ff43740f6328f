"""A trainer's state, a file for each step that is kept. The newest whole one is where training continues."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from loco_ray.io.files import atomic, require_format
from loco_ray.io.storage import Location, files_in, on_disk, remove

FORMAT_VERSION = 2
_KEPT = 2


def save_checkpoint(folder: Location, state: dict[str, Any]) -> None:
    path = folder / f"step-{len(state['history']):09}.pt"
    with atomic(path) as draft, draft.open("wb") as file:
        try:
            torch.save({"format_version": FORMAT_VERSION, **state}, file)
        except RuntimeError as error:  # Closing its archive after a failed write hides the cause.
            raise error.__context__ or error from None
    earlier = [other for other in _checkpoints(folder) if other.name <= path.name]
    for old in earlier[:-_KEPT]:
        remove(old)


def load_checkpoint(folder: Location) -> dict[str, Any] | None:
    """A file that cannot be fetched is an error, and is not passed over: every rank must choose the same one."""
    for path in reversed(_checkpoints(folder)):
        with on_disk(path) as local:
            if _is_whole(local):
                return require_format(path, torch.load(local, map_location="cpu", weights_only=True), FORMAT_VERSION)
    return None


def _checkpoints(folder: Location) -> list[Location]:
    return [folder / entry.name for entry in files_in(folder) if entry.name.startswith("step-")]


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False
