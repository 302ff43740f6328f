"""Reading text with clear errors, writing atomically, and hashing."""

import codecs
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from loco_ray.errors import located


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise located(path, None, f"cannot be read: {error.strerror}.") from None


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 where a byte-order mark says so."""
    data = read_bytes(path)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise located(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise located(path, error.lineno, f"not valid JSON: {error.msg}.") from None


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which takes `target`'s name only once it is whole."""
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if draft.is_dir() and target.is_dir():
            shutil.rmtree(target)
        os.replace(draft, target)
    except OSError as error:
        raise located(target, None, f"cannot be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, document: Any) -> None:
    write_text(path, json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def hash_file(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()


def hash_json(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True, default=str).encode()).hexdigest()


def default_cache_dir() -> Path:
    if chosen := os.environ.get("LOCO_RAY_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "loco-ray"


def require_format(path: Path, document: Any, newest: int) -> dict[str, Any]:
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise located(path, None, "not a file of loco-ray's: it has no format_version.")
    if version > newest:
        raise located(path, None, f"this is format {version}, and this release reads up to {newest}. Upgrade loco-ray.")
    return document
