"""`audit` and `metrics` with no labels, against an endpoint whose every answer is known."""

import json
import re
from pathlib import Path

import pytest

import loco_ray
from loco_ray.cli import main
from tests.endpoint import completion, endpoint, error, prompt_of

RULES = """\
predicates:
  penguin: "{x} is a penguin."
  bird: "{x} is a bird."
rules:
  - {name: penguins are birds, rule: penguin -> bird}
"""
# It breaks the rule about the gentoo, and takes the owl for a bird and for none.
BELIEVED = {
    "A gentoo is a penguin.": 0.9,
    "A gentoo is not a penguin.": 0.2,
    "A gentoo is a bird.": 0.4,
    "A gentoo is not a bird.": 0.6,
    "An owl is a penguin.": 0.1,
    "An owl is not a penguin.": 0.8,
    "An owl is a bird.": 0.9,
    "An owl is not a bird.": 0.7,
}
BROKEN = "Accepts: A gentoo is a penguin. Rejects: A gentoo is a bird."
BOTH = "Accepts: An owl is a bird. Accepts: An owl is not a bird."
NAMES = ["gentoo", "owl", "cod", "oak", "wren"]


def believed(request):
    return BELIEVED[re.search(r"Fact: (.*) Answer:", prompt_of(request))[1]]


def by_probability(request):
    p = believed(request)
    candidates = {"True": p, "False": 1 - p} if p > 0.5 else {"False": 1 - p, "True": p}
    return completion(next(iter(candidates)), candidates)


def in_writing(request):
    return completion("That is true." if believed(request) > 0.5 else "False.")


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("LOCO_RAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    Path("rules.yaml").write_text(RULES)
    Path("names.txt").write_text("gentoo\nowl\n")
    with endpoint() as server:
        server.answer = by_probability
        yield server


@pytest.fixture
def audit(server):
    return lambda *items, **options: loco_ray.audit("rules.yaml", *items, model="m", url=server.url, **options)


@pytest.fixture
def command(server, capfd):
    def run(line):
        code = main([*line.replace("URL", server.url).split(), "--rules", "rules.yaml"])
        return code, *capfd.readouterr()

    return run


def test_an_endpoint_is_audited_once_and_its_beliefs_are_corrected(server, command, monkeypatch):
    monkeypatch.setenv("MY_KEY", "made-up-key")
    audit = "audit --items names.txt --url URL --model m --key-variable MY_KEY --beliefs b.csv"
    code, _, err = command(f"{audit} --max-requests 7")
    assert (code, server.requests) == (2, [])
    assert "8 requests to make" in err
    code, out, _ = command(f"{audit} --max-requests 8")
    assert code == 0
    assert f"{BROKEN}  [penguins are birds]" in out
    assert BOTH in out
    assert command(audit)[1] == out
    assert (len(server.requests), server.addressed) == (8, {("/v1/chat/completions", "Bearer made-up-key")})
    assert command(f"{audit} --fresh")[1] == out
    assert len(server.requests) == 16
    assert not any("made-up-key" in path.read_text() for path in Path().rglob("*.*"))

    measured = json.loads(command("metrics --beliefs b.csv --items names.txt --json")[1])
    assert measured == json.loads(command(f"{audit} --json")[1])
    assert [measured[key]["value"] for key in ("rules", "neg", "subjects_consistent")] == [0.5, 0.75, 0]
    corrected = loco_ray.correct("b.csv", "rules.yaml")
    assert [belief.p for belief in corrected] == pytest.approx([0.9, 0.4, 0.1, 0.9])
    assert [belief.answer for belief in corrected] == [True, True, False, True]


def test_written_answers_give_the_same_contradictions(server, audit):
    server.answer = in_writing
    found = audit("names.txt")
    assert [row["contradiction"] for row in found.contradictions] == [BROKEN, BOTH]
    assert [belief.p for belief in found.beliefs] == [1, 0, 0, 1]
    assert loco_ray.metrics(loco_ray.correct(found.beliefs, "rules.yaml"), "rules.yaml").rules == 1


@pytest.mark.parametrize("method", ["exact", "flip"])
def test_a_blocked_question_is_no_contradiction(server, audit, method):
    def answer(request):
        is_blocked = re.search("gentoo is a bird|owl is not a bird", prompt_of(request))
        return error(400, "content_filter") if is_blocked else by_probability(request)

    server.answer = answer
    found = audit("names.txt")
    assert (found.contradictions, found.metrics["abstained"], found.metrics["neg"]["applicable"]) == ([], 1, 2)
    assert "1 of the 4 statements got no answer" in str(found)
    assert "<html" in found.report()
    found.beliefs.save("b.csv")
    assert loco_ray.metrics(loco_ray.correct("b.csv", "rules.yaml", method=method), "rules.yaml").rules == 1


@pytest.mark.parametrize("argument", ["facts", "items"])
def test_with_a_facts_table_the_unlabelled_predicates_are_asked_too(audit, argument):
    Path("facts.csv").write_text("subject,predicate,value\ngentoo,bird,true\nowl,bird,true\n")
    found = audit(**{argument: "facts.csv"})
    assert [row["contradiction"] for row in found.contradictions] == [BROKEN, BOTH]
    assert (found.metrics.recall, list(found.metrics.per_predicate)) == (0.5, ["bird"])
    assert "A constant answer wins on `f1`: saying “yes” to everything scores 1.0000" in found.metrics.warnings[0]


def test_an_endpoint_is_sent_a_text_whole(server, audit):
    server.answer = lambda _: completion("true")
    text = "It waddles {and} swims. " * 2000
    audit([{"id": "P1", "text": text}])
    assert all(text in prompt_of(request) and "P1" not in prompt_of(request) for request in server.requests)
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("answer", "warning"),
    [
        (lambda _: "false", "answers “no” to 100% of the statements, and gives 100% of them the same answer as"),
        (lambda _: "true", "answers “yes” to 100% of the statements"),
        (lambda prompt: str(" not " in prompt), "gives 5 of the 5 subjects exactly the same answers"),
    ],
)
def test_a_constant_answer_is_named_without_labels(server, audit, answer, warning):
    server.answer = lambda request: completion(answer(prompt_of(request)))
    found = audit(NAMES)
    assert found.metrics.rules == 1
    assert warning in " ".join(str(found).split())


def test_a_model_that_rightly_says_mostly_no_gets_no_warning():
    rules = {"predicates": {f"p{n}": f"{{x}} is in class {n}." for n in range(20)}, "rules": ["p0 -> ~p1"]}
    rows = []
    for own, name in enumerate(NAMES):
        for n in range(20):
            rows.append({"subject": name, "predicate": f"p{n}", "p": float(n == own), "p_negated": float(n != own)})
    measured = loco_ray.metrics(rows, rules)
    assert (measured.yes_share, measured.warnings) == (0.05, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "m"}, "give items or facts"),
        ({"items": NAMES, "url": "http://127.0.0.1/v1"}, "needs the name of a model"),
        ({"items": NAMES, "max_requests": 5}, "there is no --url"),
    ],
)
def test_arguments_that_do_not_go_together(options, message):
    with pytest.raises(loco_ray.InputError, match=message):
        loco_ray.audit("rules.yaml", **options)


@pytest.mark.parametrize(
    ("block", "reply", "printed"),
    [
        (1, "B", "Questions asked: 15. With answers that disagree: 15."),
        (5, "true", "Accepts: A penguin is an animal. Accepts: A penguin is a plant."),
    ],
)
def test_the_readme_opens_with_audits_that_run(server, monkeypatch, capfd, block, reply, printed):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(root)
    server.answer = lambda _: completion(reply)
    _, *arguments = (root / "README.md").read_text().split("```")[block].replace("\\\n", "").split()
    assert main([*arguments, "--url", server.url]) == 0
    assert printed in capfd.readouterr().out
