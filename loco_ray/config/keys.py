"""Settings by their dotted keys, such as `train.lora.rank`."""

from collections.abc import Mapping
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from loco_ray.config.sections import Config


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested sections as dotted keys."""
    flat = {}
    for key, value in values.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value})
    return flat


def section_of(field: FieldInfo) -> type[BaseModel] | None:
    """The section that the field holds, alone or by name. None for a plain value."""
    kinds = (field.annotation, *get_args(field.annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def all_keys(kind: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in kind.model_fields.items():
        keys.append(prefix + name)
        if section := section_of(field):
            keys += all_keys(section, f"{prefix}{name}.")
    return keys


def default_of(key: str, kind: type[BaseModel] = Config) -> Any:
    """The key's default. None for a required key, and for what is no key, such as a file's hash."""
    name, _, rest = key.partition(".")
    if not (field := kind.model_fields.get(name)):
        return None
    if not rest:
        return None if field.is_required() else field.get_default()
    if get_origin(field.annotation) is dict:
        rest = rest.partition(".")[2]
    return default_of(rest, section) if (section := section_of(field)) else None


def with_defaults(config: Config, defaults: Mapping[str, Any]) -> Config:
    """The config with these values, by dotted key, wherever it does not set one itself."""
    for key, value in defaults.items():
        config = _with_default(config, key, value)
    return config


def _with_default(section: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    if section is None or (not rest and name in section.model_fields_set):
        return section
    return section.model_copy(update={name: _with_default(getattr(section, name), rest, value) if rest else value})
