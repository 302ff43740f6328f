from dataclasses import replace

import pytest

from loco_ray.evaluation.invariance import invariance_metrics
from loco_ray.problems.pairs import Pair
from loco_ray.problems.problem import Problem
from loco_ray.problems.question_only import question_only_accuracy


def problems(*labels):
    return [Problem(str(n), ("P.",), f"Q{n}.", label, "story") for n, label in enumerate(labels)]


def pair(problem, rule):
    return Pair(problem, replace(problem, question=f"{problem.question} {rule}"), rule)


def rate(count, total):
    return {"value": count / total, "count": count, "total": total}


def test_figures_worked_out_on_paper():
    a, b, c, d, too_long = originals = problems("true", "true", "false", "unknown", "false")
    pairs = [pair(a, "structural"), pair(b, "structural"), pair(c, "contrapositive"), pair(d, "contrapositive")]
    controls = [pair(problem, "negated_conclusion") for problem in (a, b, c)]
    answers = ["true", "false", "true", None, "false", None, "false"]
    predict = {a: "true", b: "false", c: "false", d: None}
    predict |= {pair.rewritten: answer for pair, answer in zip(pairs + controls, answers, strict=True)}
    pairs += [pair(too_long, "structural"), pair(a, "double_negation")]
    assert invariance_metrics(originals, pairs, controls, predict) == {
        "accuracy": rate(2, 4),
        "accuracy_rewrites": rate(1, 4),
        "contradiction_rate": rate(2, 4),
        "chance_contradiction_rate": 1 - (1 * 2 + 2 * 1) / 16,
        "control_change_rate": rate(1, 3),
        "by_rule": {"contrapositive": rate(2, 2), "structural": rate(0, 2)},
        "majority_baseline": 0.5,
        "label_shares": {"true": 0.5, "false": 0.25, "unknown": 0.25},
        "predicted_shares": {"true": 1 / 3, "false": 2 / 3, "unknown": 0},
        "invalid": 3,
        "collapsed": False,
    }


@pytest.mark.parametrize(("labels", "collapsed"), [("01234" * 4, True), ("2" * 19 + "0", False)])
def test_a_constant_answer_is_consistent_and_shown_up(labels, collapsed):
    originals = problems(*labels)
    pairs = [pair(problem, "structural") for problem in originals]
    metrics = invariance_metrics(originals, pairs, [], dict.fromkeys([*originals, *(p.rewritten for p in pairs)], "2"))
    assert metrics["contradiction_rate"] == rate(0, 20)
    assert metrics["accuracy"]["value"] == metrics["majority_baseline"]
    assert metrics["collapsed"] is collapsed


def test_nothing_to_count_is_undefined():
    (unlabelled,) = problems(None)
    metrics = invariance_metrics([unlabelled], [], [], {unlabelled: "true"})
    assert metrics["accuracy"] == metrics["contradiction_rate"] == {"value": None, "count": 0, "total": 0}
    assert (metrics["majority_baseline"], metrics["collapsed"]) == (None, False)


@pytest.mark.parametrize(("commonest", "collapsed"), [(17, True), (15, False)])
def test_an_answer_need_not_be_the_only_one_to_count_as_a_collapse(commonest, collapsed):
    originals = problems(*"01" * 10)
    predict = dict(zip(originals, "0" * commonest + "1" * (20 - commonest), strict=True))
    assert invariance_metrics(originals, [], [], predict)["collapsed"] is collapsed


def test_the_question_only_baseline_finds_what_the_wording_gives_away():
    def asked(question, label):
        return Problem("id", ("P.",), question, label, "story")

    train = [asked(f"{name} is red.", "true") for name in "ABCD"] + [asked(f"{n} is not red.", "false") for n in "ABCD"]
    test = [asked("E is red.", "true"), asked("E is not red.", "false"), asked("F is not red.", "true")]
    assert question_only_accuracy(train, [*test, asked("G is red.", None)]) == pytest.approx(2 / 3)
    assert question_only_accuracy(train[:4], test) is None
