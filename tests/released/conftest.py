import json
import shutil
from pathlib import Path

import pytest

from loco_ray.cli import main
from tests.released.write import WRITTEN_IN, set_model_times

V1 = Path(__file__).with_name("v1")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """What release 1 wrote, as if it had been written in the working directory."""
    folder = shutil.copytree(V1, tmp_path / "stored")
    set_model_times(folder / "model")
    for path in folder.rglob("*"):
        if path.suffix in (".yaml", ".json") and str(WRITTEN_IN) in (text := path.read_text()):
            path.write_text(text.replace(str(WRITTEN_IN), str(folder)))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def command(capfd):
    """Runs one that must succeed, and gives its JSON document and its messages."""

    def run(*arguments):
        code = main([*arguments, "--json"])
        out, err = capfd.readouterr()
        assert code == 0, err
        return json.loads(out), err

    return run
