"""A program written against a release keeps working."""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

from loco_ray.config.releases import FORMER_DEFAULTS
from tests.released.surface import REQUIRED, surface

RELEASES = sorted(Path(__file__).parent.glob("v*/surface.json"))


@pytest.fixture(scope="module")
def current():
    return json.loads(json.dumps(surface()))


@pytest.fixture(params=RELEASES, ids=lambda path: path.parent.name)
def released(request):
    return json.loads(request.param.read_text())


def test_every_flag_still_takes_what_it_took(released, current):
    for command, arguments in released["commands"].items():
        for name, before in arguments.items():
            now = current["commands"][command][name]
            assert (now["takes"], now["default"]) == (before["takes"], before["default"]), (command, name)
            assert not now["choices"] or set(now["choices"]) >= set(before["choices"]), (command, name)


def test_no_command_requires_more(released, current):
    for command, arguments in released["commands"].items():
        for name, now in current["commands"][command].items():
            assert not now["required"] or arguments[name]["required"], (command, name)


def test_every_config_key_remains_and_a_changed_default_is_remembered(released, current):
    for file, keys in released["keys"].items():
        for key, default in keys.items():
            now = current["keys"][file][key]
            assert default in (REQUIRED, FORMER_DEFAULTS.get(key, now)), (file, key)


def test_no_released_section_requires_a_new_key(released, current):
    for file, keys in released["keys"].items():
        sections = {key.rpartition(".")[0] for key in keys}
        for key, default in current["keys"][file].items():
            if default == REQUIRED and key.rpartition(".")[0] in sections:
                assert keys.get(key) == REQUIRED, (file, key)


def test_every_route_takes_and_gives_what_it_did(released, current):
    for route, before in released["routes"].items():
        now = current["routes"][route]
        assert now["reply"].items() >= before["reply"].items(), route
        assert now["request"].keys() >= before["request"].keys(), route
        assert all(before["request"].get(name) for name, required in now["request"].items() if required), route


@pytest.mark.parametrize("name", ["loco_ray:SemanticLoss", "loco_ray:InputError", "loco_ray.runtime.service:build"])
def test_python_names(name):
    assert callable(resolve_name(name))
