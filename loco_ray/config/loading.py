"""Reads a config file and its `key=value` overrides, and words what is wrong with them."""

import os
import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from loco_ray.config.keys import all_keys, flatten
from loco_ray.config.migrate import REMOVED_KEYS, migrated_settings, without_removed_keys
from loco_ray.config.sections import MANNER_KEYS, Config, under_the_storage
from loco_ray.errors import InputError, located, suggest
from loco_ray.io.files import hash_json, in_job_upload, working_directory
from loco_ray.io.storage import Location, location
from loco_ray.io.yamlfile import Document, parse_yaml, read_yaml

S = TypeVar("S", bound=BaseModel)

Key = tuple[str, ...]

_PACKAGED = "package:"


def load_config(path: Location | None, overrides: Sequence[str] = (), *layers: Mapping[str, Any]) -> Config:
    path = path and (_packaged(str(path)) or path)
    name = path.stem if path else "run"
    fresh = f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    defaults = {"name": name, "data_dir": path.parent if path else Path(), "output_dir": Path("runs", fresh)}
    config = load_section(Config, path, overrides, defaults, *layers, migrate=partial(_migrated, path))
    if config.output_dir.name != fresh or not (config.storage or in_job_upload()):
        return config
    # Named after its settings, so that the same job, submitted again, finds what it left.
    return config.model_copy(update={"output_dir": config.output_dir.with_name(f"{name}-{settings_hash(config)}")})


def _migrated(path: Location | None, values: dict[str, Any]) -> dict[str, Any]:
    """A run's own config.yaml is brought up to date, and so is a config that goes on with a run that has begun."""
    if path and path.name == "config.yaml" and _holds_a_run(path.parent):
        return migrated_settings(values)
    if REMOVED_KEYS.keys() & flatten(values).keys():
        folder = under_the_storage(values)["output_dir"]
        if isinstance(folder, Location) and _holds_a_run(folder):
            return without_removed_keys(values)
    return values


def _holds_a_run(folder: Location) -> bool:
    return (folder / "inputs.json").exists() and (folder / "job.json").exists()


def settings_hash(config: Config) -> str:
    """Of what a job computes, and not where. Defaults are left out, so that a new key changes no hash."""
    places = {"storage", "output_dir", "data_dir", "cache_dir", "backend", "resources", "tracking"}
    settings = flatten(config.model_dump(mode="json", exclude={*places, "compiler", "gate"}, exclude_defaults=True))
    return hash_json({key: value for key, value in settings.items() if key not in MANNER_KEYS})[:8]


def load_section(
    kind: type[S],
    path: Location | None,
    overrides: Sequence[str],
    defaults: dict[str, Any],
    *layers: Mapping[str, Any],
    migrate: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> S:
    """The defaults, then the file, then each `key=value`, then each layer of nested settings from Python."""
    document = read_yaml(path) if path else Document({}, {})
    if not isinstance(document.content, dict):
        raise located(path, 1, "expected a mapping of config keys.")
    values = defaults | document.content
    overridden = {}
    for override in overrides:
        key, value = _parse_override(override)
        _set(values, key, value)
        overridden[key] = override
    for layer in layers:
        for key, value in _leaves(layer):
            _set(values, key, value)
            overridden[key] = ".".join(key)
    try:
        return kind.model_validate(migrate(values))
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the better news.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        place = _without_union_tags(problem["loc"], values)
        cause = _cause(kind, place, problem)
        for key, override in overridden.items():
            if key[: len(place)] == place[: len(key)]:
                raise located(f"argument {re.sub('://.*@', '://***@', override)!r}", None, cause) from None
        raise located(path or "arguments", document.line(*place), cause) from None


def data_path(config: Config, name: str) -> Location:
    """Under `data_dir`, the working directory or the storage's data folder, whichever has it first."""
    path = _packaged(name) or location(name)
    folders = [config.data_dir, working_directory(), *([config.storage / "data"] if config.storage else [])]
    is_relative = isinstance(path, Path) and not path.is_absolute()
    candidates = [folder / str(path) for folder in folders] if is_relative else [path]
    if found := next((candidate for candidate in candidates if candidate.exists()), None):
        return found
    advice = "Set data_dir to the folder that holds the data."
    if in_job_upload():
        advice += " A job's upload leaves out what .gitignore and the runtime environment's excludes name."
    raise located(candidates[0], None, f"no such file. {advice}")


def _packaged(name: str) -> Path | None:
    """`package:` names a file that ships with us."""
    return Path(__file__).parents[1] / name.removeprefix(_PACKAGED) if name.startswith(_PACKAGED) else None


def _parse_override(override: str) -> tuple[Key, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key:
        raise InputError(f"argument {override!r}: expected key=value, such as train.epochs=2.")
    is_yaml = text.startswith(("[", "{", '"', "'")) or text in ("", "null")
    return tuple(key.split(".")), parse_yaml(text, f"argument {override!r}").content if is_yaml else text


def _leaves(settings: Mapping[str, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Objectives are one value, so that naming some replaces the rest."""
    for name, value in settings.items():
        key = (*above, name) if above else tuple(name.split("."))
        if isinstance(value, Mapping) and key != ("objectives",):
            yield from _leaves(value, key)
        else:
            yield key, os.fspath(value) if isinstance(value, os.PathLike) else value


def _set(values: dict[str, Any], key: Key, value: Any) -> None:
    *sections, last = key
    for section in sections:
        inner = values.get(section, "joint" if section == "objectives" and "data" in values else None)
        if isinstance(inner, str | list) and section == "objectives":
            inner = dict.fromkeys([inner] if isinstance(inner, str) else map(str, inner), 1)
        elif isinstance(inner, str) and section == "model":
            inner = {"name": inner}
        values[section] = dict(inner) if isinstance(inner, dict) else {}
        values = values[section]
    values[last] = value


def _without_union_tags(place: tuple[str | int, ...], values: Any) -> tuple[str | int, ...]:
    for depth, key in enumerate(place):
        if not isinstance(values, dict):
            return place[:depth]
        values = values.get(key)
    return place


def _cause(kind: type[BaseModel], place: tuple[str | int, ...], problem: Any) -> str:
    key = ".".join(map(str, place))
    if key in REMOVED_KEYS:
        return f"{key} is no longer a key. {REMOVED_KEYS[key]}"
    if problem["type"] == "extra_forbidden":
        known = all_keys(kind)
        elsewhere = [other for other in known if other.endswith(f".{place[-1]}")]
        return f"unknown key {key!r}." + (
            f" Did you mean {min(elsewhere, key=len)!r}?" if elsewhere else suggest(key, known)
        )
    if problem["type"] == "missing":
        return f"{key!r} is missing."
    if problem["type"] == "value_error":
        return f"{key + ': ' if key else ''}{problem['ctx']['error']}"
    expected = (
        "should be a mapping of keys" if problem["type"] == "model_type" else problem["msg"].removeprefix("Input ")
    )
    return f"{key} is {problem['input']!r}: {expected}."
