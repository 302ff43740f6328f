"""The flags, config keys, routes and functions of the loco-ray that is imported, as plain data."""

import argparse
import inspect
from contextlib import suppress
from typing import get_args
from unittest.mock import patch

from pydantic import BaseModel

import loco_ray
from loco_ray.cli import main
from loco_ray.config import sections as config
from loco_ray.serving.routes import build_api

FILES = {"job": "Config", "serve": "ServeConfig", "correct": "CorrectCommandConfig", "grid": "GridConfig"}
REQUIRED = "(required)"


def surface():
    keys = {name: config_keys(getattr(config, kind)) for name, kind in FILES.items()}
    return {"commands": commands(), "keys": keys, "routes": routes(), "functions": functions()}


def functions():
    """Whether each parameter of each public function is required, in their order."""
    signatures = {name: inspect.signature(getattr(loco_ray, name)) for name in set(loco_ray.__all__) - {"InputError"}}
    return {
        name: {
            parameter.name: parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
            for parameter in signatures[name].parameters.values()
        }
        for name in sorted(signatures)
    }


def commands():
    with (
        patch.object(argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit) as parse,
        suppress(SystemExit),
    ):
        main([])
    parsers = next(action.choices for action in parse.call_args.args[0]._actions if action.dest == "command")
    return {name: arguments(parser) for name, parser in parsers.items()}


def arguments(parser):
    """By flag, or by place where there is none."""
    found, places = {}, iter(range(100))
    for action in parser._actions:
        for name in action.option_strings or [str(next(places))]:
            found[name] = {
                "required": action.required,
                "takes": action.nargs,
                "choices": action.choices and list(action.choices),
                "default": str(action.default),
            }
    return found


def config_keys(kind, prefix=""):
    """Each dotted key's default. A section that may be left out has None."""
    keys = {}
    for name, field in kind.model_fields.items():
        if not isinstance(field.default, BaseModel):
            keys[prefix + name] = REQUIRED if field.is_required() else None if field.default_factory else field.default
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                keys |= config_keys(inner, f"{prefix}{name}.")
    return keys


def routes():
    schema = build_api(None, config.ServeConfig(model="any"), None).openapi()

    def fields(node, prefix=""):
        """Whether each field, at any depth, is required."""
        node = node.get("items", node)
        if "$ref" in node:
            node = schema["components"]["schemas"][node["$ref"].rpartition("/")[2]]
        found = {}
        for name, inner in node.get("properties", {}).items():
            found |= {prefix + name: name in node.get("required", ())} | fields(inner, f"{prefix}{name}.")
        return found

    def body(message):
        return fields(message["content"]["application/json"]["schema"]) if message else {}

    return {
        f"{method.upper()} {path}": {
            "request": body(route.get("requestBody")),
            "reply": body(route["responses"]["200"]),
        }
        for path, methods in schema["paths"].items()
        for method, route in methods.items()
    }
