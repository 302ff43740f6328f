"""Fetching the parser, with scripts in the place of micromamba and `spacy download`."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from loco_ray.english.symmetry import ensure_parser, parser
from loco_ray.errors import InputError

FAILS = "import sys; sys.exit('no network')"
FETCHES = """
import pathlib, sys
model = pathlib.Path(sys.argv[1], "site", "absent_model", "absent_model-3.8.0")
model.mkdir(parents=True)
(model / "config.cfg").touch()
with open(sys.argv[2], "a") as log:
    log.write(pathlib.Path(sys.argv[1]).name + "\\n")
print("progress")
"""


@pytest.fixture
def fetchers(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCO_RAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(parser, "MODEL", "absent_model")
    log = tmp_path / "log"
    log.touch()

    def use(**scripts):
        def commands(scratch):
            return {name: [sys.executable, "-c", code, str(scratch / name), str(log)] for name, code in scripts.items()}

        monkeypatch.setattr(parser, "_fetch_commands", commands)
        return log

    return use


def test_callers_at_once_fetch_once_and_quietly(fetchers, capfd):
    log = fetchers(micromamba=FETCHES, spacy=FETCHES)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: ensure_parser(), range(4)))
    assert log.read_text() == "micromamba\n"
    assert capfd.readouterr().out == ""


def test_spacy_download_follows_a_failure(fetchers):
    log = fetchers(micromamba=FAILS, spacy=FETCHES)
    ensure_parser()
    assert log.read_text() == "spacy\n"


def test_an_installed_copy_comes_first(fetchers, tmp_path, monkeypatch):
    log = fetchers(micromamba=FETCHES)
    (tmp_path / "absent_model.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    ensure_parser()
    assert log.read_text() == ""


def test_when_all_fail_the_error_says_what_to_do(fetchers):
    fetchers(micromamba=FAILS, spacy=FAILS)
    with pytest.raises(InputError, match=r"micromamba: no network.*python -m spacy download"):
        ensure_parser()


def test_a_failed_download_is_named_before_the_advice_that_follows_it(fetchers):
    fetchers(micromamba="import sys; sys.exit('  Download error (6) no such host\\n  Please report this.')")
    with pytest.raises(InputError, match=r"micromamba: Download error \(6\) no such host\)"):
        ensure_parser()


def test_a_cache_that_cannot_be_written_is_named(fetchers, tmp_path):
    fetchers(micromamba=FETCHES)
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="LOCO_RAY_CACHE"):
        ensure_parser()
