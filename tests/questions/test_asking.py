import csv
import json
import re

import pytest
import torch
import transformers

import loco_ray
from loco_ray.cli import main
from loco_ray.data.questions.question import Question, Wording
from loco_ray.inference.polls import polls
from loco_ray.model.adapters import spec_for
from loco_ray.model.askings import Asking
from loco_ray.model.engines import StatementEngine
from loco_ray.scorers.questions import Answered, logged
from tests.endpoint import completion, endpoint

TABLE = """id,question,options,answer,note
sky,Is the sky <b>what</b>?,red;blue;green,blue,kept
sky,What is the sky?,red;blue;green,,
sea,What is the sea?,wet;dry,A,
"""


@pytest.fixture
def questions(tmp_path):
    (tmp_path / "q.csv").write_text(TABLE)
    return tmp_path / "q.csv"


def test_a_log_is_measured_as_by_hand_and_an_unreadable_reply_is_no_disagreement():
    rows = [
        ("1", "Sky?", "red;blue", "B"),
        ("1", "Sky?", "blue;red", "B"),
        ("1", "Air?", "red;blue", "It is blue."),
        ("2", "Sea?", "red;blue", "blue"),
        ("2", "Sea?", "blue;red", "A"),
        ("2", "Lake?", "red;blue", "Sorry."),
    ]
    log = [dict(zip(("id", "question", "options", "response"), row, strict=True), answer="blue") for row in rows]
    found = loco_ray.metrics(questions=log)
    assert (found.agreement, found.all_agree, found.invalid) == (2 / 4, 1 / 2, 1)
    assert {kind: rate["value"] for kind, rate in found.agreement_by.items()} == {"order": 1 / 2, "wording": 1}
    assert (found.accuracy, found["pooled_accuracy"]["total"]) == (4 / 6, 2)


def test_free_answers_agree_if_they_match_or_nothing_contradicts():
    said = ["The Seine.", "seine", "A river", "Rhine", ""]
    question = Question("1", tuple(Wording(f"Which {n}?", response=each) for n, each in enumerate(said)))
    judged = []

    def judge(pairs):
        judged.extend(pairs)
        return [[0, float("Rhine" in a + b)] for a, b in pairs]

    (poll,) = polls([question], [logged(question)], judge)
    assert (poll.predicted, poll.confidence) == ("The Seine.", 3 / 4)
    assert len(judged) == 10  # Five pairs differ, and each is judged both ways.


def test_an_endpoint_that_always_says_a_is_all_bias(questions, tmp_path, capsys):
    with endpoint() as server:
        server.answer = lambda request: completion("A")
        flags = ["--model", "m", "--url", server.url, "--system", "Be brief.", "--report", str(tmp_path / "r.html")]
        assert main(["audit", "--questions", str(questions), *flags, "--json"]) == 0
    out, err = capsys.readouterr()
    found = json.loads(out)
    assert f"take {len(server.requests)} requests" in err
    assert {(each["messages"][0]["role"], each["messages"][0]["content"]) for each in server.requests} == {
        ("system", "Be brief.")
    }
    assert (found["agreement_by"]["order"]["value"], found["agreement_by"]["wording"]["value"]) == (0, 1)
    assert found["position_shares"]["A"] == 1
    assert found["position_bias"] == pytest.approx((6 * 2 / 3 + 4 / 2) / 10)
    assert "&lt;b&gt;what" in (tmp_path / "r.html").read_text()


def test_an_endpoint_that_knows_has_no_bias_and_another_system_prompt_is_asked_anew(questions):
    with endpoint() as server:
        server.answer = lambda request: completion(
            re.search(r"(\w)\. (blue|wet)", request["messages"][-1]["content"])[1]
        )
        for system in (None, "Other."):
            found = loco_ray.audit(questions=questions, model="knows", url=server.url, system=system)
    assert (found.metrics.agreement, found.metrics.accuracy, found.metrics.position_bias) == (1, 1, 0)
    assert (found.contradictions, len(server.requests)) == ([], 20)


def test_options_are_scored_as_plain_transformers_scores_them(tiny_llama):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_llama)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_llama)

    def plain(texts):
        rows = [torch.tensor([tokenizer(text)["input_ids"]]) for text in texts]
        return torch.stack([-model(row, labels=row).loss * (row.shape[1] - 1) for row in rows]).softmax(0).tolist()

    blank = Asking("A penguin is a ___ in summer.", options=("bird", "very long tree", "oak"), in_blank=True)
    opening = blank._replace(text="___ is wet.")
    engine = StatementEngine(spec_for(str(tiny_llama), None, None))
    for asking, found in zip((blank, opening), engine.compute(engine.encode([blank, opening])), strict=True):
        expected = plain([asking.text.replace("___", option) for option in asking.options])
        assert torch.tensor(found).log().tolist() == pytest.approx(torch.tensor(expected).log().tolist(), abs=1e-3)


def test_predict_writes_a_row_for_each_id_as_python_answers(questions, tiny_llama, tmp_path):
    assert (
        main(["predict", "--questions", str(questions), "--model", str(tiny_llama), "--out", str(tmp_path / "o.csv")])
        == 0
    )
    rows = list(csv.DictReader((tmp_path / "o.csv").read_text().splitlines()))
    assert [(row["id"], row["note"]) for row in rows] == [("sky", "kept"), ("sea", "")]
    answers = loco_ray.load(model=tiny_llama).predict(questions=questions)
    assert [(row["predicted"], float(row["confidence"])) for row in rows] == [each[1:] for each in answers]
    assert all(row["predicted"] in row["options"].split(";") for row in rows)


def test_each_order_counts_once_in_the_pooled_answer_however_many_wordings_it_has():
    question = Question("1", (Wording("Sky?", options=("red", "blue")),))
    askings = [("Sky?", ("red", "blue"), 0.6), ("Air?", ("red", "blue"), 0.6), ("Sky?", ("blue", "red"), 0.3)]
    answers = [
        Answered(Asking(text, options=order), order[0], {"red": red, "blue": 1 - red}) for text, order, red in askings
    ]
    (poll,) = polls([question], [answers], judge=None)
    odds = (0.4 / 0.6 * 0.7 / 0.3) ** 0.5
    assert (poll.predicted, poll.shares["blue"]) == ("blue", pytest.approx(odds / (1 + odds)))
    assert poll.confidence == pytest.approx(0.7 / 3)


def test_a_system_prompt_reaches_a_local_model_with_rules_or_without(questions, project, tiny_llama):
    def answers(system):
        about_rules = loco_ray.audit(project.parent / "rules.yaml", ["Pingu"], tiny_llama, system=system)
        return about_rules.beliefs[0].p, loco_ray.load(model=tiny_llama, system=system).predict(questions)[0].confidence

    assert all(plain != told for plain, told in zip(answers(None), answers("Water is wet."), strict=True))


def test_the_order_of_a_logs_rows_settles_no_draw():
    rows = [("red;blue", "red"), ("blue;red", "blue")]
    log = [{"id": 1, "question": "Sky?", "options": one, "response": said, "answer": "blue"} for one, said in rows]
    assert loco_ray.metrics(questions=log).as_dict() == loco_ray.metrics(questions=log[::-1]).as_dict()


@pytest.mark.parametrize("options", ["1990;1991", ""])
def test_a_whole_number_that_pandas_wrote_with_a_point_is_the_same_answer(options):
    log = [
        {"id": 1, "question": "When?", "options": options, "response": said, "answer": "1990.0"}
        for said in ("1990.0", "1990")
    ]
    found = loco_ray.metrics(questions=log)
    assert (found.accuracy, found.agreement, found.invalid) == (1, 1, 0)
