import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from loco_ray.cli import main
from loco_ray.config.loading import data_path, load_config
from loco_ray.data.facts import read_facts
from loco_ray.data.splits import split_facts
from loco_ray.io import datasets
from loco_ray.rules.formats.rules import read_rules

CONTENT = {"birds/a.txt": b"auk", "birds/b.txt": b"bittern", "fish/c.txt": b"cod"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda command: (main(command.split()), *capsys.readouterr())


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)

    def log_error(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local server of the folder `served`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as server:
        server.asked, server.flag = [], f"--mirror http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def small_catalogue(tmp_path, monkeypatch):
    entries = {}
    for path, data in CONTENT.items():
        name, file = path.split("/")
        entry = {"about": name, "credit": "us", "repository": "o/r", "commit": "c0", "folder": name, "files": {}}
        entries.setdefault(name, entry)["files"][file] = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        (tmp_path / "served" / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "served" / path).write_bytes(data)
    (tmp_path / "catalogue.yaml").write_text(json.dumps(entries))
    monkeypatch.setattr(datasets, "CATALOGUE", tmp_path / "catalogue.yaml")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_init_writes_a_project_that_passes_the_check_it_suggests(run):
    code, out, _ = run("init mine")
    suggested = next(line for line in out.splitlines() if "loco-ray check" in line).split(maxsplit=1)[1]
    checked, out, err = run(f"{suggested} --sentences --json")
    assert (code, checked, err) == (0, 0, "")
    assert json.loads(out)["sentences"]["wheels"] == {"text": "{x} has wheels.", "negated": "{x} does not have wheels."}
    config = load_config(Path("mine/config.yaml"))
    rule_base = read_rules(data_path(config, config.data.rules))
    facts = read_facts(data_path(config, config.data.facts), rule_base)
    assert [len(part) for part in split_facts(rule_base, facts, None, config.data, config.seed)] == [12, 0, 4]


def test_init_never_overwrites(run):
    Path("facts.csv").write_text("mine")
    code, _, err = run("init")
    assert (code, contents(".")) == (2, {"facts.csv": b"mine"})
    assert "already holds facts.csv" in err


def test_fetch_gets_what_is_named_and_then_only_what_is_missing(run, mirror, small_catalogue):
    assert run(f"fetch fish {mirror.flag}")[0] == 0
    assert contents("data") == {"fish/c.txt": b"cod"}
    assert run(f"fetch all {mirror.flag}")[0] == 0
    assert contents("data") == CONTENT
    assert mirror.asked == ["/fish/c.txt", "/birds/a.txt", "/birds/b.txt"]


@pytest.mark.parametrize(
    ("served", "cause"), [(b"awk", "checksum"), (b"au", "checksum"), (b"auks", "checksum"), (None, "404")], ids=repr
)
def test_a_bad_download_leaves_nothing_and_says_what_to_do(run, mirror, small_catalogue, served, cause):
    Path("served/birds/a.txt").write_bytes(served) if served else Path("served/birds/a.txt").unlink()
    code, _, err = run(f"fetch birds --data-dir here {mirror.flag}")
    assert (code, contents("here")) == (2, {"birds/b.txt": b"bittern"})
    assert cause in err.partition("here/birds/a.txt:")[2]
    assert "from https://raw.githubusercontent.com/o/r/c0/birds/a.txt\nTo get them by hand" in err


def test_a_server_that_does_not_answer_is_tried_once(run, mirror, small_catalogue, monkeypatch):
    monkeypatch.setattr(datasets, "_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(Handler, "do_GET", lambda handler: (handler.log_request(), handler.rfile.read()))
    code, _, err = run(f"fetch all {mirror.flag}")
    assert (code, err.count("cannot be reached"), contents("data"), len(mirror.asked)) == (2, 3, {}, 1)


def test_fetch_leaves_a_file_of_the_users_alone(run, mirror, small_catalogue):
    Path("data/fish").mkdir(parents=True)
    Path("data/fish/c.txt").write_bytes(b"edited")
    code, _, err = run(f"fetch fish {mirror.flag}")
    assert (code, contents("data")) == (2, {"fish/c.txt": b"edited"})
    assert "another file is there" in err


def test_listing_and_unknown_names(run, mirror):
    code, out, _ = run(f"fetch {mirror.flag}")
    assert (code, "Han et al. (2022). Licence: CC BY-SA 4.0." in out) == (0, True)
    code, _, err = run(f"fetch folio belifbank {mirror.flag}")
    assert (code, "Did you mean 'beliefbank'?" in err, mirror.asked) == (2, True, [])


def test_the_catalogue_matches_the_public_data(run, mirror, data_dir):
    Path("served").symlink_to(data_dir)
    assert run(f"fetch all {mirror.flag}")[0] == 0
    pinned = {file.path for each in datasets.catalogue().values() for file in each.files}
    fetched = contents("data")
    assert {path: fetched[path] for path in pinned} == {path: (data_dir / path).read_bytes() for path in pinned}
    assert fetched.keys() - pinned == {
        *(f"hwu64/{split}.csv" for split in ("train", "train_5", "train_10", "valid", "test")),
        *(f"goemotions/{split}.csv" for split in ("train", "dev", "test")),
        *(f"hwu64/scenarios_{split}.csv" for split in ("train_5", "valid", "test")),
        *("pararel/questions.jsonl", "pararel/labelled.jsonl", "commonsenseqa/questions.jsonl"),
        *("hwu64/rules.yaml", "hwu64/scenarios.yaml", "goemotions/rules.yaml"),
        *(f"verbphysics/{split}.csv" for split in ("train", "dev", "test")),
        *(f"ukpconvarg1/{split}{table}.csv" for split in ("", "dev_", "test_") for table in ("arguments", "pairs")),
        *(f"{name}/{rules}.yaml" for name in ("verbphysics", "ukpconvarg1") for rules in ("rules", "transitive")),
    }
