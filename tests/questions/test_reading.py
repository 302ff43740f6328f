import json

import pytest

from loco_ray.data.questions.reading import read_questions
from loco_ray.english.option_orders import rotations
from loco_ray.errors import InputError
from loco_ray.model.replies import read_option

OPTIONS = ("red", "green", "blue", "pink")
LABELLED = [{"label": label, "text": text} for label, text in zip("1234", OPTIONS, strict=True)]


def read(tmp_path, name, content):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_questions(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("own.csv", "question,options,answer\nSky?,red; green; blue; pink,Blue\n"),
        ("columns.csv", "Question;A;B;C;D;E;Answer\nSky?;red;green;blue;pink;;c\n"),
        ("mmlu.csv", "Sky?,red,green,blue,pink,C\n"),
        ("numpy.csv", "question,choices,answer\nSky?,['red' 'green' 'blue' 'pink'],2\n"),
        ("mmlu.jsonl", {"question": "Sky?", "choices": OPTIONS, "answer": 2}),
        ("ai2.jsonl", {"question": {"stem": "Sky?", "choices": LABELLED}, "answerKey": "3"}),
        ("hub.jsonl", {"question": "Sky?", "choices": {"text": OPTIONS, "label": list("ABCD")}, "answerKey": "C"}),
        ("marked.json", [{"question": "Sky?", "options": ["A) red", "B) green", "C) blue", "D) pink"], "answer": "C"}]),
    ],
)
def test_every_layout_gives_the_same_question(tmp_path, name, content):
    (question,) = read(tmp_path, name, content)
    assert (question.id, question.wordings[0].text, question.options, question.answer) == ("1", "Sky?", OPTIONS, "blue")


def test_wordings_may_lie_apart_and_a_letter_counts_in_its_own_row(tmp_path):
    first, second = read(tmp_path, "q.csv", "id,question,options,answer\nz,Sky?,x;y,B\na,Sea?,x;y,\nz,Air?,y;x,A\n")
    assert ([each.text for each in first.wordings], first.answer, second.answer) == (["Sky?", "Air?"], "y", "")


def test_the_other_rows_settle_whether_an_answer_is_a_text_or_a_letter(tmp_path):
    start = "question,options,answer\nType?,O;A;B,A\n"
    assert read(tmp_path, "q.csv", start + "Sky?,red;blue,B\n")[0].answer == "O"
    assert read(tmp_path, "q.csv", start + "Sky?,red;blue,blue\n")[0].answer == "A"
    with pytest.raises(InputError, match=r"q\.csv:2: the answer 'A' names"):
        read(tmp_path, "q.csv", start)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,Sea?,x,", "the only option"),
        ("2,Sea?,x;y;x,", "'x' is there twice"),
        ("2,Sea?,x;y,1", "none of the options"),
        ("1,Air?,x;z,", "other options here than at line 2"),
        ("1,Air?,x;y,y", "the answer 'y' here, and 'x' at line 2"),
        (",Air?,x;y,", "no id"),
        ("2,,x;y,", "no question"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, row, cause):
    with pytest.raises(InputError, match=rf"q\.csv:3: .*{cause}"):
        read(tmp_path, "q.csv", f"id,question,options,answer\n1,Sky?,x;y,x\n{row}\n")


def test_published_sets_are_read_whole_though_they_repeat_options(data_dir, capsys):
    assert len(read_questions(data_dir / "commonsenseqa" / "dev_rand_split.jsonl")) == 1221
    assert "an option is there twice" in capsys.readouterr().err
    assert all(each.answer in each.options for each in read_questions(data_dir / "arc" / "ARC-Challenge-Dev.jsonl"))


@pytest.mark.parametrize(
    ("options", "orders"),
    [
        ("x;y;z", ["x;y;z", "y;z;x", "z;x;y"]),
        ("x;y;None of the above", ["x;y;None of the above", "y;x;None of the above"]),
        ("x;y;all of the above;z", ["x;y;all of the above;z", "y;x;all of the above;z"]),
        ("x;y;z;w;Both A and C", ["x;y;z;w;Both A and C", "x;w;z;y;Both A and C"]),
        ("vitamin A;above the sea", ["vitamin A;above the sea", "above the sea;vitamin A"]),
    ],
)
def test_an_option_that_speaks_of_others_keeps_its_meaning(options, orders):
    assert [";".join(order) for order in rotations(options.split(";"))] == orders


@pytest.mark.parametrize(
    ("reply", "option"),
    [
        *((each, "green") for each in ("B", "b.", "(B)", "**B**", "B) green", "B. Green leaves are common.", "Green")),
        *((each, "green") for each in ("The answer is B.", "<think>A?</think>B", "It is green, not red.")),
        ("A leaf is green.", "green"),
        *((each, None) for each in ("", "I cannot say.", "A or B", "E", "A) green", "A. red\nB. green")),
    ],
)
def test_a_reply_names_one_option_or_is_unreadable(reply, option):
    assert read_option(reply, OPTIONS, "ABCD") == option


def test_a_problem_is_a_question_with_a_context(tmp_path):
    (question,) = read(
        tmp_path, "f.jsonl", {"premises": ["X is.", "Y is."], "conclusion": "Z is.", "label": "Uncertain"}
    )
    assert (question.wordings[0].context, question.answer) == ("X is.\nY is.", "unknown")
    assert question.options == ("true", "false", "unknown")
