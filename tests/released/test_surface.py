"""A program written against a release keeps working, or the changelog says how to upgrade it."""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

from loco_ray.config.migrate import FORMER_DEFAULTS
from tests.released.surface import REQUIRED, surface

RELEASES = sorted(Path(__file__).parent.glob("v*/surface.json"))
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"


def has_upgrade_step(name):
    """Whether the name stands in backticks in a section "Upgrading", as `model.fast` or `predict --pairs` would."""
    sections = CHANGELOG.read_text().split("\n#")
    return any(f"`{name}`" in section for section in sections if section.lstrip("# ").startswith("Upgrading"))


def assert_explained(broken):
    assert not [name for name in broken if not has_upgrade_step(name)], "give each an upgrade step in CHANGELOG.md"


@pytest.fixture(scope="module")
def current():
    return json.loads(json.dumps(surface()))


@pytest.fixture(params=RELEASES, ids=lambda path: path.parent.name)
def released(request):
    return json.loads(request.param.read_text())


def takes_the_same(now, before):
    keeps_choices = not now["choices"] or set(now["choices"]) >= set(before["choices"] or [None])
    became_optional = (before["takes"], now["takes"]) == (None, "?")
    return (
        keeps_choices and (became_optional or now["takes"] == before["takes"]) and now["default"] == before["default"]
    )


def test_every_flag_still_takes_what_it_took(released, current):
    assert_explained(released["commands"].keys() - current["commands"].keys())
    for command in released["commands"].keys() & current["commands"].keys():
        before, now = released["commands"][command], current["commands"][command]
        changed = [name for name in before if name not in now or not takes_the_same(now[name], before[name])]
        needed = [name for name in now if now[name]["required"] and not before.get(name, {}).get("required")]
        assert_explained(f"{command} {name}" for name in changed + needed)


def test_every_config_key_remains_with_its_default(released, current):
    for file, keys in released["keys"].items():
        now = current["keys"][file]
        assert_explained(key for key, default in keys.items() if key not in now or default not in (REQUIRED, now[key]))


def test_a_job_that_is_continued_can_be_given_each_default_that_has_changed(released, current):
    before, now = released["keys"]["job"], current["keys"]["job"]
    for key in before.keys() & now.keys():
        assert before[key] in (REQUIRED, now[key]) or FORMER_DEFAULTS[key] == before[key], key


def test_no_released_section_requires_a_new_key(released, current):
    for file, keys in released["keys"].items():
        sections = {key.rpartition(".")[0] for key in keys}
        required = [key for key, default in current["keys"][file].items() if default == REQUIRED]
        assert_explained(key for key in required if key.rpartition(".")[0] in sections and keys.get(key) != REQUIRED)


def test_every_route_takes_and_gives_what_it_did(released, current):
    assert_explained(released["routes"].keys() - current["routes"].keys())
    for route in released["routes"].keys() & current["routes"].keys():
        before, now = released["routes"][route], current["routes"][route]
        lost = [name for name, is_sure in before["reply"].items() if now["reply"].get(name) not in (True, is_sure)]
        refused = before["request"].keys() - now["request"].keys()
        # What a new, optional field requires within itself is no concern of an older client's.
        sent = [name for name in now["request"] if name.rpartition(".")[0] in ("", *before["request"])]
        needed = [name for name in sent if now["request"][name] and not before["request"].get(name)]
        assert_explained(f"{route} {name}" for name in (*lost, *refused, *needed))


@pytest.mark.parametrize("path", RELEASES[1:], ids=lambda path: path.parent.name)
def test_every_function_takes_what_it_took(path, current):
    for function, before in json.loads(path.read_text())["functions"].items():
        now = current["functions"].get(function, {})
        needed = [name for name, is_required in now.items() if is_required and not before.get(name)]
        assert_explained(f"{function}({name})" for name in (*(before.keys() - now.keys()), *needed))


@pytest.mark.parametrize(
    "name", ["loco_ray:InputError", "loco_ray.runtime.service:build", "loco_ray.pyfunc:_load_pyfunc"]
)
def test_python_names(name):
    assert callable(resolve_name(name))
