import json
import subprocess
import sys
import time

import pytest

from loco_ray.cli import main
from loco_ray.english.symmetry import SymmetryEngine


@pytest.fixture
def augment(capfd):
    def augment(*arguments):
        status = main(["augment", *map(str, arguments)])
        return status, *capfd.readouterr()

    return augment


@pytest.fixture
def problem_file(tmp_path, generated):
    path = tmp_path / "problems.jsonl"
    rows = ({"premises": p.original.context, "question": p.original.text, "label": p.answer} for p in generated[:200])
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_sentences_from_a_pipe_need_no_ray():
    script = "import sys; from loco_ray.cli import main; sys.exit(main(sys.argv[1:]) or 'ray' in sys.modules)"
    command = [sys.executable, "-c", script, "augment", "-", "--rules", "active_passive,relational_inversion"]
    done = subprocess.run(
        command,
        input="Anna is taller than Ben. The fox chased the hen.\n\nWhy?\n",
        capture_output=True,
        text=True,
        check=True,
    )
    assert [json.loads(line) for line in done.stdout.splitlines()] == [
        {
            "rule": "relational_inversion",
            "original": "Anna is taller than Ben.",
            "rewritten": "Ben is shorter than Anna.",
        },
        {
            "rule": "active_passive",
            "original": "The fox chased the hen.",
            "rewritten": "The hen was chased by the fox.",
        },
    ]
    assert done.stderr.split()[-4:] == ["relational_inversion", "1", "active_passive", "1"]


def test_a_problem_with_the_users_converses(augment, tmp_path):
    (tmp_path / "p.csv").write_text("id,premises,question,label\nq1,Anna is the coach of Ben.,Ben is calm.,unknown\n")
    (tmp_path / "c.yaml").write_text("the coach of: a pupil of\n")
    status, out, _ = augment(tmp_path / "p.csv", "--rules", "relational_inversion", "--converses", tmp_path / "c.yaml")
    assert status == 0
    assert json.loads(out) == {
        "rule": "relational_inversion",
        "original": "Anna is the coach of Ben.\nBen is calm.",
        "rewritten": "Ben is a pupil of Anna.\nBen is calm.",
        "id": "q1",
        "label": "unknown",
    }


def test_each_distinct_sentence_is_parsed_once(augment, problem_file, generated, monkeypatch):
    parsed = []
    monkeypatch.setattr(SymmetryEngine, "rewrite", lambda _, batch: parsed.extend(batch) or [[] for _ in batch])
    assert augment(problem_file)[0] == 0
    assert sorted(parsed) == sorted({text for p in generated[:200] for text in p.original.sentences})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bad.jsonl", "--out", "out.jsonl"], "bad.jsonl:201: there are no premises"),
        (["missing.txt", "--out", "out.jsonl"], "missing.txt: cannot be read"),
        (["problems.jsonl", "--rules", "passive"], "There is no rewrite rule 'passive'"),
        (["problems.jsonl", "--converses", "c.yaml"], "c.yaml:2: 'owns' needs one phrase"),
        (["problems.jsonl", "--out", "."], "this is a folder"),
    ],
)
def test_bad_input_writes_nothing(augment, problem_file, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.jsonl").write_text(problem_file.read_text() + '{"question": "Owls fly."}\n')
    (tmp_path / "c.yaml").write_text("over: under\nowns:\n")
    (tmp_path / "out.jsonl").write_text("earlier")
    status, out, err = augment(*arguments)
    assert (status, out, (tmp_path / "out.jsonl").read_text()) == (2, "", "earlier")
    assert message in err


def test_ray_writes_the_same_bytes(cluster, augment, problem_file, tmp_path):
    assert augment(problem_file, "--seed", 3, "--out", tmp_path / "out.jsonl")[0] == 0
    status, out, _ = augment(problem_file, "--seed", 3, "--ray")
    assert status == 0
    assert out.count("\n") > 600
    assert out.encode() == (tmp_path / "out.jsonl").read_bytes()


def test_the_pool_gives_the_engines_rewrites_and_frees_its_processors(cluster, rewrites, monkeypatch):
    import ray

    from loco_ray.runs import tools
    from loco_ray.runtime.backend import RayBackend

    monkeypatch.setattr(tools, "SHARD", len(rewrites) // 8)  # Enough shards for two actors.
    assert list(tools.rewrite_sentences(RayBackend(), [*rewrites, *rewrites]).items()) == list(rewrites.items())
    deadline = time.monotonic() + 20
    while ray.available_resources().get("CPU") != ray.cluster_resources()["CPU"] and time.monotonic() < deadline:
        time.sleep(0.2)
    assert ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"]
    assert tools.rewrite_sentences(RayBackend(), []) == {}
