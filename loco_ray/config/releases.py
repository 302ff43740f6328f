"""What the settings that an earlier release stored mean today."""

from typing import Any, get_args

from pydantic import BaseModel

from loco_ray.config.sections import Config

FORMER_DEFAULTS: dict[str, Any] = {
    "prompts.train": ["true-false"],
    "model.pooling": "mean",
    "evaluation.unlabelled": 0,
    "evaluation.held_out": 0,
}
"""By dotted key: what an earlier release did where a config was silent, if today's default does something else.

A key belongs here when its default changes, or when it is new and its default changes a result.
"""

# Release 1 recorded no key that was null. Of those, this one alone has another default.
_UNRECORDED_WHEN_NULL = ("train.clip",)


def changed_keys(recorded: dict[str, Any], current: dict[str, Any]) -> list[str]:
    """The dotted keys on which a stored record differs from today's inputs."""
    changed = []
    for key in sorted(recorded.keys() | current.keys()):
        absent = _when_absent(key)
        if recorded.get(key, absent) != current.get(key, absent):
            changed.append(key)
    return changed


def with_former_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """A stored config's nested settings, with what its release did in place of each key that it lacks."""
    for key, former in FORMER_DEFAULTS.items():
        *path, name = key.split(".")
        if (section := _section(settings, path)) is not None:
            section.setdefault(name, former)
    return settings


def as_begun(config: Config, stored: dict[str, Any]) -> Config:
    """The config, with each default that has changed since the stored run began put back."""
    for key, former in FORMER_DEFAULTS.items():
        *path, name = key.split(".")
        if (section := _section(stored, path)) and section[name] == former:
            config = _with_default(config, [*path, name], former)
    return config


def with_defaults(config: Config, defaults: dict[str, Any]) -> Config:
    """The config with these values, by dotted key, wherever it does not set one itself."""
    for key, value in defaults.items():
        config = _with_default(config, key.split("."), value)
    return config


def _when_absent(key: str) -> Any:
    if key in _UNRECORDED_WHEN_NULL:
        return None
    return FORMER_DEFAULTS.get(key, _default(Config, key.split(".")))


def _default(kind: type[BaseModel], path: list[str]) -> Any:
    """None for a required key, and for what is no key of the config, such as a file's hash."""
    name, *rest = path
    if not (field := kind.model_fields.get(name)):
        return None
    if not rest:
        return None if field.is_required() else field.get_default()
    for inner in (field.annotation, *get_args(field.annotation)):
        if isinstance(inner, type) and issubclass(inner, BaseModel):
            return _default(inner, rest)
    return None


def _section(settings: Any, path: list[str]) -> Any:
    for name in path:
        settings = settings and settings.get(name)
    return settings


def _with_default(section: Any, path: list[str], value: Any) -> Any:
    name, *rest = path
    if section is None or (not rest and name in section.model_fields_set):
        return section
    if rest:
        value = _with_default(getattr(section, name), rest, value)
    return section.model_copy(update={name: value})
