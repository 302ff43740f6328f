import pytest

from loco_ray.config.sections import GateConfig
from loco_ray.errors import InputError
from loco_ray.evaluation.gate import check_metric_names, check_predicate_names, judge, verdict
from loco_ray.evaluation.metrics import compute_metrics
from loco_ray.records import Belief
from tests.evaluation.test_metrics import BELIEFS, FACTS
from tests.rules.rule_bases import birds


def stage(f1, neg, rules, perplexity=10):
    consistency = {"neg": {"value": neg}, "rules": {"value": rules, "applicable": rules is not None}}
    return {"f1": f1, "perplexity": perplexity, **consistency}


@pytest.mark.parametrize(
    ("tuned", "failed"),
    [
        (stage(0.9, 0.95, 0.95, 10.9), []),
        (stage(0.9, 1, None), []),
        (stage(0.89, 1, 1), ["f1"]),
        (stage(None, 0, 1), ["f1", "neg"]),
        (stage(1, 1, 0.9, 11.1), ["rules", "perplexity_rise"]),
    ],
)
def test_the_tuned_model_is_judged_and_not_its_correction(tuned, failed):
    gate = GateConfig(min_f1=0.9, min_consistency=0.95, max_perplexity_rise=0.1)
    outcome = judge(gate, {"base": stage(0, 0, 0), "tuned": tuned, "corrected": stage(1, 1, 1)})
    assert [check["name"] for check in outcome["checks"] if not check["passed"]] == failed
    assert outcome["passed"] == (not failed)
    assert all(f"{name} is" in verdict(outcome) for name in failed)


@pytest.mark.parametrize(
    ("answer", "failed"),
    [
        (lambda subject, name: FACTS[subject][name], []),
        (lambda subject, name: False, ["varied_answers"]),
        (lambda subject, name: FACTS["emperor"][name], ["varied_answers"]),
        (lambda subject, name: FACTS[subject][name] and name != "animal", ["rules"]),
    ],
)
def test_a_model_without_negations_must_keep_the_rules_and_vary_its_answers(tmp_path, answer, failed):
    beliefs = [Belief(b.subject, b.predicate, float(answer(b.subject, b.predicate))) for b in BELIEFS]
    outcome = judge(GateConfig(min_consistency=0.95), {"base": compute_metrics(birds(tmp_path), FACTS, beliefs)})
    assert [check["name"] for check in outcome["checks"] if not check["passed"]] == failed


def test_labelling_scores_and_single_predicates_can_be_gated(tmp_path):
    expected = {"macro_f1": 2 / 3, "exact_match": 0, "recall:animal": 0.5, "f1:bird": 1, "recall:flies": None}
    gate = GateConfig(at_least=dict.fromkeys(expected, 0.6))
    check_metric_names(gate)
    check_predicate_names(gate, birds(tmp_path))
    checks = judge(gate, {"base": compute_metrics(birds(tmp_path), FACTS, BELIEFS)})["checks"]
    assert {check["name"]: check["value"] for check in checks} == pytest.approx(expected)
    assert [check["name"] for check in checks if check["passed"]] == ["macro_f1", "f1:bird"]
    with pytest.raises(InputError, match="Did you mean 'bird'"):
        check_predicate_names(GateConfig(at_least={"f1:brid": 0.5}), birds(tmp_path))
    with pytest.raises(InputError, match="unknown metric 'neg:bird'"):
        check_metric_names(GateConfig(at_least={"neg:bird": 0.5}))
