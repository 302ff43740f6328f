import json
import random
from collections import Counter

import pytest

from loco_ray.data.questions.reading import read_problems
from loco_ray.english.sentences import split_sentences
from loco_ray.errors import InputError
from loco_ray.io.jsontable import stream_objects
from loco_ray.records import LABELS
from loco_ray.runs.question_data import split_by_story
from tests.problems import making

GOOD = '{"premises": ["Owls hoot."], "question": "Owls fly.", "label": "unknown"}'
ASKED = "Based on the above information, is the following statement true, false, or unknown? "


@pytest.fixture
def read(tmp_path):
    def read(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return read_problems(tmp_path / name)

    return read


def premises_of(problem):
    return tuple(problem.original.context.splitlines())


def said(problems):
    return [(premises_of(problem), problem.original.text, problem.label(problem.answer)) for problem in problems]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Li met Dr. Okafor.", "The rope is 3.5 m long.", "It cost $4.", "Nobody paid."],
        ["Mia K. Tran sang Song No. 4 in St. Ives.", "J. R. Hale left."],
        ["The U.S. Navy is large.", "It is in the U.S.", "All ships float."],
        ["The last is Q or Z.", "K comes first.", "Mia chose Plan B.", "If it fails, she leaves."],
        ['He said "Stop."', "Did she?", '"Run!" was the reply.'],
        ["the owl is red.", "the hen is not."],
    ],
)
def test_sentences_end_only_where_they_should(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_folio_keeps_its_premises_whole_and_both_third_labels(read):
    rows = [
        {"premises": ["Owls hoot. Hens do not. ", "", "Mia is an owl"], "conclusion": "Mia flies.", "label": "Unknown"},
        {"premises": ["Mia is an owl.", "Owls hoot. Hens do not."], "conclusion": "Mia sings.", "label": "Uncertain"},
    ]
    first, second = read("folio.jsonl", "\n".join(map(json.dumps, rows)))
    assert premises_of(first) == ("Owls hoot. Hens do not.", "Mia is an owl.")
    assert first.answer == second.answer == "unknown"
    assert first.story == second.story
    assert first.id != second.id


@pytest.mark.parametrize("theory", [{}, {"theory": "sent1: Mia is calm. sent2: Calm people are wise."}])
def test_proofwriters_own_format(read, theory):
    answers = {"Mia is wise.": True, "Mia is not wise.": False, "Mia is tall.": "Unknown"}
    row = {
        "id": "T1",
        **theory,
        "triples": {"triple1": {"text": "Mia is calm."}, "triple2": None},
        "rules": {"rule1": {"text": "Calm people are wise."}},
        "questions": {f"Q{n}": {"question": q, "answer": a, "QDep": 1} for n, (q, a) in enumerate(answers.items(), 1)},
    }
    problems = read("meta.jsonl", json.dumps(row))
    assert [(p.id, p.answer) for p in problems] == [("T1_Q1", "true"), ("T1_Q2", "false"), ("T1_Q3", "unknown")]
    assert {premises_of(p) for p in problems} == {("Mia is calm.", "Calm people are wise.")}


def test_logic_lm_labels_come_from_the_options_not_the_letters(read):
    conclusion = {"question": ASKED + "Mia is wise.", "options": ["A) False", "B) True", "C) Uncertain"], "answer": "A"}
    choice = {"question": "Who is calm?", "options": ["A) Leo", "B) Mia"], "answer": "B"}
    rows = [{"context": "Mia is calm. Leo is not.", **row} for row in (conclusion, choice)]
    problems, premises = read("set.json", json.dumps(rows, indent=2)), ("Mia is calm.", "Leo is not.")
    assert said(problems) == [(premises, "Mia is wise.", "false"), (premises, "Who is calm?", "1")]
    assert [problem.options for problem in problems] == [LABELS, ("Leo", "Mia")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("own.csv", 'Premises,Question,Label\n"Mr. Ó is calm. Owls hoot.",Owls fly.,FALSE\n'),
        ("own.csv", 'premises,question,label\n"Mr. Ó is calm\nOwls hoot",Owls fly,false\n'),
        ("own.tsv", 'premises\tquestion\tlabel\n["Mr. Ó is calm.", "Owls hoot."]\tOwls fly.\tno\n'),
        ("own.jsonl", '\n{"premises": "Mr. Ó is calm. Owls hoot.", "question": "Owls fly.", "label": false}\r\n'),
    ],
)
def test_a_users_own_problems(read, name, text, encoding):
    assert said(read(name, text, encoding)) == [(("Mr. Ó is calm.", "Owls hoot."), "Owls fly.", "false")]


def test_rows_of_joined_files_keep_their_own_fields_and_may_share_an_id(read):
    rows = [
        {"id": "1", "premises": ["Owls hoot."], "conclusion": "Owls fly.", "label": "True"},
        {"id": "1", "context": "Owls hoot.", "question": "Owls bark.", "options": ["True", "False"], "answer": 1},
        {"id": "1", "context": "Owls hoot.", "question": "How many?", "options": ["1", "0"], "answer": 0},
    ]
    assert [problem.answer for problem in read("joined", "\n".join(map(json.dumps, rows)))] == ["true", "false", "1"]


def test_a_label_is_optional(read):
    assert said(read("own.csv", "premises,question\nOwls hoot.,Owls fly.\n")) == [(("Owls hoot.",), "Owls fly.", None)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "p.jsonl",
            f"{GOOD}\n\n{GOOD.replace('unknown', 'maybe')}",
            "p.jsonl:3: the answer 'maybe' is none of the options",
        ),
        ("p.jsonl", f"{GOOD}\n{GOOD[:-1]}\n{GOOD}\n", "p.jsonl:2: not valid JSON"),
        ("p.jsonl", f"{GOOD}\n[1]", "p.jsonl:2: expected a JSON object"),
        ("p.jsonl", GOOD.replace("premises", "premise"), "p.jsonl:1: no 'premises' column among: premise,"),
        ("p.jsonl", GOOD.replace('"Owls hoot."', '" "'), "p.jsonl:1: there are no premises"),
        ("p.jsonl", GOOD.replace('"Owls hoot."', "7"), "p.jsonl:1: the premises must be text"),
        ("p.jsonl", GOOD.replace("hoot", r"\ud800"), "p.jsonl:1: .* holds half"),
        (
            "p.jsonl",
            GOOD[:-1] + ', "options": ["x", "y"]}',
            "p.jsonl:1: the answer 'unknown' is none of the options: x; y",
        ),
        ("p.jsonl", '{"theory": "Owls hoot.", "questions": ["Owls fly."]}', "p.jsonl:1: 'questions' must map"),
        ("p.json", f"[\n{GOOD},\n{GOOD.replace('Owls fly.', '')}\n]", "p.json:3: this row has no question"),
        ("p.json", f"[\n{GOOD}", "p.json:2: not valid JSON"),
        ("p.json", "[]", "p.json: holds no table"),
        ("p.csv", "premises,question,label\nOwls hoot.,Owls fly.,true\nOwls hoot.,,true\n", "p.csv:3: this row has no"),
        ("p.csv", "premises,question,label\nOwls hoot.,Owls fly.,0\n", "p.csv:2: the answer '0' is none"),
    ],
)
def test_a_fault_is_named_with_its_line(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_unreadable_files(read, tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_problems(tmp_path / "missing.jsonl")
    (tmp_path / "p.jsonl").write_bytes(GOOD.replace("Owls", "Ówls").encode() + b"\n\xd3")
    with pytest.raises(InputError, match=":2: this is not UTF-8"):
        read_problems(tmp_path / "p.jsonl")


def test_problems_in_windows_1252_are_read_with_a_warning(read, capsys):
    assert read("p.jsonl", f"{GOOD}\n{GOOD.replace('Owls', 'Ówls')}", "cp1252")[1].original.text == "Ówls fly."
    assert "p.jsonl:2: this is not UTF-8" in capsys.readouterr().err


def test_objects_may_share_a_line_or_span_several(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"a": 1} {"a": 2}\n\n{\n "a": 3\n}\n{"a": 4}')
    assert [(line, row["a"]) for line, row in stream_objects(tmp_path / "rows.jsonl")] == [
        (1, 1),
        (1, 2),
        (3, 3),
        (6, 4),
    ]


def test_an_arrays_objects_equal_json_read_whole(tmp_path):
    rng = random.Random(0)
    rows = [{"a": [rng.random(), True, None], "b": 'é"}\n' * rng.randrange(9), "c": {}} for _ in range(20)]
    (tmp_path / "rows.json").write_text(text := json.dumps(rows, indent=1))
    starts = [number for number, line in enumerate(text.split("\n"), 1) if line == " {"]
    assert list(stream_objects(tmp_path / "rows.json")) == list(zip(starts, rows, strict=True))


@pytest.mark.parametrize(
    ("name", "labels", "stories"),
    [
        ("folio/folio-train.jsonl", {"true": 388, "false": 286, "unknown": 330}, 340),
        ("folio/folio-validation.jsonl", {"true": 72, "false": 63, "unknown": 69}, 73),
    ],
)
def test_folio_itself(data_dir, name, labels, stories):
    problems = read_problems(data_dir / name)
    rows = [json.loads(line) for line in (data_dir / name).read_text().splitlines()]
    assert Counter(problem.answer for problem in problems) == labels
    assert len({problem.story for problem in problems}) == stories
    assert [len(premises_of(p)) for p in problems] == [
        sum(bool(text.strip()) for text in row["premises"]) for row in rows
    ]


def test_proofwriter_and_ar_lsat_themselves(data_dir):
    proofwriter, lsat = (data_dir / name for name in ("proofwriter/dev.json", "ar-lsat/test.json"))
    for problem, row in zip(read_problems(proofwriter), json.loads(proofwriter.read_text()), strict=True):
        assert " ".join(premises_of(problem)) == row["context"]
        assert len(premises_of(problem)) == row["context"].count(".")
        assert ASKED + problem.original.text == row["question"]
        assert problem.answer == {"A": "true", "B": "false", "C": "unknown"}[row["answer"]]
    for problem, row in zip(read_problems(lsat), json.loads(lsat.read_text()), strict=True):
        assert " ".join(premises_of(problem)).rstrip(".").split() == row["context"].rstrip(". ").split()
        assert (len(problem.options), "ABCDE"[int(problem.label(problem.answer))]) == (5, row["answer"])


def test_a_story_is_never_on_both_sides_of_a_split():
    problems = [making.problem(f"P{n % 25}.", id=str(n)) for n in range(100)]
    kept, held_out = split_by_story(problems, 0.2, seed=0)
    assert (len(kept), len(held_out)) == (80, 20)
    assert {p.story for p in kept}.isdisjoint(p.story for p in held_out)
    assert split_by_story(problems[::-1], 0.2, seed=0)[1] == held_out[::-1]
    assert split_by_story(problems, 0.2, seed=1)[1] != held_out
    assert [len(split_by_story(problems, share, 0)[1]) for share in (0, 0.001, 0.999, 1)] == [0, 4, 96, 100]


@pytest.mark.parametrize("opening", ["Is the following statement true or false? ", "True or false: ", ""])
def test_options_that_are_labels_make_a_true_or_false_problem(read, opening):
    row = {
        "context": "Owls hoot.",
        "question": f"{opening}Owls bark.",
        "options": ["A) True", "B) False"],
        "answer": "B",
    }
    (problem,) = read("p.json", json.dumps([row]))
    assert (problem.original.text, problem.answer, problem.options) == ("Owls bark.", "false", LABELS)
