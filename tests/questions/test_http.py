import pytest

import loco_ray
from tests.questions.serving import poster

COLOURS = ["wet", "green", "round"]
ROWS = [
    {"id": "oak", "question": "What is an oak?", "options": COLOURS},
    {"id": "fish", "question": "A fish is ___.", "options": COLOURS, "context": "Water is wet."},
    {"id": "oak", "question": "An oak is what?", "options": COLOURS[::-1]},
]


@pytest.fixture(scope="module")
def post(tiny_llama):
    return poster(model=str(tiny_llama), system="Be brief.", max_items=4)


def test_http_gives_the_answers_that_python_gives(post, tiny_llama):
    expected = loco_ray.load(model=str(tiny_llama), system="Be brief.").predict(questions=ROWS)
    assert post(questions=ROWS).json()["predictions"] == [pytest.approx(each._asdict()) for each in expected]
    assert [each.id for each in expected] == ["oak", "fish"]


def test_a_row_with_premises_is_a_problem(post, tiny_llama):
    problems = [{"premises": ["An oak is a tree", "A tree is green."], "question": "An oak is green."}]
    (expected,) = loco_ray.load(model=str(tiny_llama), system="Be brief.").predict(questions=problems)
    assert post(questions=problems).json()["predictions"] == [pytest.approx(expected._asdict())]
    assert expected.predicted in ("true", "false", "unknown")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"questions": [*ROWS, ROWS[0] | {"options": ["wet", "dry"]}]}, "body.questions:4: question oak has other"),
        ({"questions": [{"question": "Why?", "options": ["so"]}]}, "body.questions:1: 'so' is the only option"),
        ({"questions": [*ROWS, "Why?"]}, "body.questions:4: this row has no id"),
        ({"questions": ROWS * 2}, "at most 4"),
        ({"questions": ROWS, "items": ["oak"]}, "items does not go with questions"),
        ({"questions": [{"question": "Why?", "option": ["so"]}]}, "body.questions.0.option: Extra inputs"),
        ({}, "give items or questions"),
    ],
)
def test_a_bad_request_names_its_row(post, body, cause):
    reply = post(**body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text


def test_a_request_may_hold_a_tables_rows_in_any_order(post):
    rows = [ROWS[0], ROWS[2] | {"options": ["green", "wet", "round"]}]
    as_cells = [row | {"options": ";".join(row["options"]), "context": None} for row in rows[::-1]]
    (expected,) = post(questions=rows).json()["predictions"]
    assert post(questions=as_cells).json()["predictions"] == [pytest.approx(expected)]
