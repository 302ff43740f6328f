import pytest

from loco_ray.config.sections import GateConfig
from loco_ray.evaluation.gate import judge, verdict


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
