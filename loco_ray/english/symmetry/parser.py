"""Finding, fetching and loading spaCy's English parser."""

import importlib
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from loco_ray.errors import InputError, located
from loco_ray.io.files import default_cache_dir

MODEL = "en_core_web_sm"
# A model works only with the minor release of spaCy that it was built for.
_RELEASE = "3.8"
_FETCH_SECONDS = 300


def ensure_parser() -> None:
    """Make the parser available, fetching it if need be. Any number of processes may call this at once."""
    if _find():
        return
    folder = _cached_copy().parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{MODEL}.lock"):
            if not _find():
                _fetch()
    except OSError as error:
        cause = f"cannot be written: {error.strerror}. Set LOCO_RAY_CACHE to a folder that can."
        raise located(folder, None, cause) from None


def load_parser() -> Any:
    ensure_parser()
    return _load(_find())


@cache
def _load(source: str | Path) -> Any:
    import spacy

    try:
        return spacy.load(source, exclude=["ner", "lemmatizer", "senter"])
    except (OSError, ValueError) as error:
        raise located(source, None, f"the parser does not load. Remove it and run again. ({error})") from None


def _cached_copy() -> Path:
    return default_cache_dir() / "spacy" / f"{MODEL}-{_RELEASE}"


def _find() -> str | Path | None:
    importlib.invalidate_caches()
    if importlib.util.find_spec(MODEL):
        return MODEL
    return _cached_copy() if (_cached_copy() / "config.cfg").is_file() else None


def _fetch() -> None:
    print(f"Fetching the English parser {MODEL} (once).", file=sys.stderr)
    failures = []
    with tempfile.TemporaryDirectory(dir=_cached_copy().parent) as scratch:
        for name, command in _fetch_commands(Path(scratch)).items():
            if failure := _run(command):
                failures.append(f"{name}: {failure}")
            elif config := next(Path(scratch, name).rglob(f"{MODEL}-*/config.cfg"), None):
                # A rename, so that no other process ever sees half a copy.
                shutil.rmtree(_cached_copy(), ignore_errors=True)
                config.parent.rename(_cached_copy())
                return
            else:
                failures.append(f"{name}: it left no model")
    raise InputError(
        f"The English parser {MODEL} is not installed and could not be fetched ({'; '.join(failures)}). "
        f"Run `python -m spacy download {MODEL}` with network access, "
        f"or copy the model's folder (the one that holds config.cfg) to {_cached_copy()}."
    )


def _fetch_commands(scratch: Path) -> dict[str, list[str]]:
    """Each command leaves the model somewhere under the folder of its own name."""
    commands = {}
    if micromamba := shutil.which("micromamba"):
        options = ["--yes", "--no-deps", "--always-copy", "--override-channels", "--channel", "conda-forge"]
        package = f"spacy-model-{MODEL}={_RELEASE}"
        commands["micromamba"] = [micromamba, "create", *options, "--prefix", str(scratch / "micromamba"), package]
    pip_options = ["--no-deps", "--target", str(scratch / "spacy")]
    commands["spacy"] = [sys.executable, "-m", "spacy", "download", MODEL, *pip_options]
    return commands


def _run(command: list[str]) -> str | None:
    """Why the command failed, or None if it did not."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_FETCH_SECONDS)
    except subprocess.TimeoutExpired:
        return f"no answer in {_FETCH_SECONDS} s"
    except OSError as error:
        return str(error)
    lines = (done.stderr.strip() or done.stdout.strip() or f"exit status {done.returncode}").splitlines()
    # With no network, micromamba gives the cause first, and ends with the address of its bug tracker.
    cause = next((line for line in lines if "Download error" in line), lines[-1])
    return cause.strip()[:200] if done.returncode else None
