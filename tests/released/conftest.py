import json
import shutil
from pathlib import Path

import pytest

from loco_ray.cli import main
from tests.released.write import WRITTEN_IN, set_model_times

V1 = Path(__file__).with_name("v1")
WITH_RULES = ["v1", "v2/names", "v2/chat", "v2/texts", "v2/relations"]
PROJECTS = [*WITH_RULES, "v2/problems"]


def stored_by(*projects):
    return pytest.mark.parametrize("stored", projects, indirect=True)


@pytest.fixture
def stored(request, tmp_path, monkeypatch):
    """A project's folder as a release left it, by default the first. It is the working directory."""
    release, _, project = getattr(request, "param", "v1").partition("/")
    folder = shutil.copytree(Path(__file__).with_name(release), tmp_path / "stored")
    set_model_times(folder)
    for path in (folder / project).rglob("*"):
        if path.suffix in (".yaml", ".json") and str(WRITTEN_IN) in (text := path.read_text()):
            path.write_text(text.replace(str(WRITTEN_IN), str(folder)))
    monkeypatch.chdir(folder / project)
    return folder / project


@pytest.fixture
def command(capfd):
    """Runs one that must succeed, and gives its JSON document and its messages."""

    def run(*arguments):
        code = main([*arguments, "--json"])
        out, err = capfd.readouterr()
        assert code == 0, err
        return json.loads(out), err

    return run
