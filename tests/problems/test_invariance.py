import pytest

from loco_ray.evaluation.agreement import problem_metrics, question_only_accuracy
from loco_ray.records import LABELS
from tests.problems.making import answered, problem, with_rewrites


def problems(*labels, options=LABELS):
    return [problem("P.", question=f"Q{n}.", label=label, options=options, id=str(n)) for n, label in enumerate(labels)]


def rate(count, total):
    return {"value": count / total, "count": count, "total": total}


def test_figures_worked_out_on_paper():
    a, b, c, d = problems("true", "true", "false", "unknown")
    worded = [with_rewrites(each, structural="R.") for each in (a, b)]
    worded += [with_rewrites(each, contrapositive="R.") for each in (c, d)]
    controls = [
        problem("P.", question="Not Q.", id=name, rule="negated_conclusion") for name in ("0", "1", "2", "long")
    ]
    said = [
        ["true", "true"],
        ["false", "false"],
        ["false", "true"],
        [None, None],
        ["false"],
        [None],
        ["false"],
        ["true"],
    ]
    metrics = problem_metrics(answered(worded + controls, said))
    assert metrics == metrics | {
        "agreement": rate(2, 3),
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
    worded = [with_rewrites(each, structural="R.") for each in problems(*labels, options=tuple("43210"))]
    metrics = problem_metrics(answered(worded, [["2", "2"]] * 20))
    assert metrics["contradiction_rate"] == rate(0, 20)
    assert metrics["accuracy"]["value"] == metrics["majority_baseline"]
    assert metrics["collapsed"] is collapsed


def test_nothing_to_count_is_undefined():
    metrics = problem_metrics(answered(problems(""), [["true"]]))
    assert metrics["accuracy"] == metrics["contradiction_rate"] == {"value": None, "count": 0, "total": 0}
    assert (metrics["majority_baseline"], metrics["collapsed"]) == (None, False)


@pytest.mark.parametrize(("commonest", "collapsed"), [(17, True), (15, False)])
def test_an_answer_need_not_be_the_only_one_to_count_as_a_collapse(commonest, collapsed):
    said = [["true"]] * commonest + [["false"]] * (20 - commonest)
    assert problem_metrics(answered(problems(*["true", "false"] * 10), said))["collapsed"] is collapsed


def test_the_question_only_baseline_finds_what_the_wording_gives_away():
    def asked(question, label):
        return problem("P.", question=question, label=label)

    train = [asked(f"{name} is red.", "true") for name in "ABCD"] + [asked(f"{n} is not red.", "false") for n in "ABCD"]
    test = [asked("E is red.", "true"), asked("E is not red.", "false"), asked("F is not red.", "true")]
    assert question_only_accuracy(train, [*test, asked("G is red.", "")]) == pytest.approx(2 / 3)
    assert question_only_accuracy(train[:4], test) is None
