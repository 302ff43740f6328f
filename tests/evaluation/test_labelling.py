from collections import Counter
from itertools import product

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from loco_ray.api.results import Metrics
from loco_ray.config.sections import GridConfig
from loco_ray.data.tables import Beliefs
from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.baselines import baselines
from loco_ray.evaluation.factuality import commonest_confusions
from loco_ray.evaluation.metrics import compute_metrics
from loco_ray.evaluation.violations import violation_rows
from loco_ray.records import Belief
from loco_ray.reporting.grid_table import grid_lines
from tests.evaluation.runs import baseline_metrics
from tests.rules.rule_bases import rule_base_of

NAMES = ["a", "b.c", "value", "d", "e", "never"]


def random_tables(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random((30, 6)) < [0.5, 0.3, 0.1, 0.05, 0, 0]
    given = truth ^ (rng.random((30, 6)) < [0.2, 0.2, 0.1, 0.05, 0.05, 0])
    facts = {str(n): dict(zip(NAMES, row, strict=True)) for n, row in enumerate(truth.tolist())}
    beliefs = [Belief(str(n), NAMES[column], float(answer)) for (n, column), answer in np.ndenumerate(given)]
    return truth, given, facts, beliefs


@pytest.mark.parametrize("seed", range(10))
def test_the_scores_are_scikit_learns(seed):
    truth, given, facts, beliefs = random_tables(seed)
    metrics = compute_metrics(rule_base_of(NAMES, []), facts, beliefs)
    micro = precision_recall_fscore_support(truth, given, average="micro")[:3]
    assert [metrics[key] for key in ("precision", "recall", "f1")] == pytest.approx(micro)
    assert metrics["macro_f1"] == pytest.approx(f1_score(truth, given, average="macro", zero_division=np.nan))
    assert metrics["exact_match"] == pytest.approx(accuracy_score(truth, given))
    each = precision_recall_fscore_support(truth, given, zero_division=np.nan)
    for key, expected in zip(("precision", "recall", "f1", "support"), each, strict=True):
        ours = np.array([Metrics(metrics).per_predicate[name][key] for name in NAMES], float)
        np.testing.assert_allclose(ours, expected)


def test_an_abstention_is_no_exact_match_and_an_unlabelled_answer_does_not_count():
    facts = {"right": {"a": True}, "silent": {"a": True, "d": False}, "unlabelled": {}}
    beliefs = [Belief(subject, "a", 0.9) for subject in facts]
    beliefs += [Belief("right", "d", 0.9), Belief("silent", "d", 0.1, abstained=True)]
    metrics = compute_metrics(rule_base_of(NAMES, []), facts, beliefs)
    assert [metrics[key] for key in ("exact_match", "macro_f1", "precision", "recall")] == [0.5, 1, 1, 1]
    for table in (beliefs, []):
        unlabelled = compute_metrics(rule_base_of(NAMES, []), {}, table)
        assert [unlabelled[key] for key in ("exact_match", "macro_f1", "per_predicate")] == [None, None, {}]


def test_baselines_score_as_their_tables_do():
    _, _, facts, beliefs = random_tables(0)
    rule_base = rule_base_of(NAMES, [(("->", "a", "d"), None)])
    beliefs[0] = Belief("0", "a", 0.5, 0.5, abstained=True)
    tables = {}
    for name, each in baselines(Answers.of(rule_base, facts, beliefs)).items():
        p_negated = np.where(each.negation_believed < 0, np.nan, each.negation_believed)
        tables[name] = Beliefs.asked(each.layout.keys, each.believed.astype(float), p_negated=p_negated)
    expected = {name: compute_metrics(rule_base, facts, table) for name, table in tables.items()}
    assert baseline_metrics(rule_base, facts, beliefs) == expected


def test_confusions_are_those_counted_subject_by_subject():
    truth, given, facts, beliefs = random_tables(1)
    expected = Counter()
    for missed, extra in zip(truth & ~given, given & ~truth, strict=True):
        expected.update(product(np.array(NAMES)[missed], np.array(NAMES)[extra]))
    found = commonest_confusions(Answers.of(rule_base_of(NAMES, []), facts, beliefs), 100)
    assert {(each.missed, each.given): each.subjects for each in found} == expected
    assert [each.subjects for each in found] == sorted(expected.values(), reverse=True)
    assert found
    assert all(facts[each.example][each.missed] and not facts[each.example][each.given] for each in found)


def test_a_grid_can_show_one_predicate():
    _, _, facts, beliefs = random_tables(0)
    metrics = compute_metrics(rule_base_of(NAMES, []), facts, beliefs)
    grid = GridConfig(config="job.yaml", columns=["macro_f1", "recall:b.c"], rows={"one": {}})
    (line,) = grid_lines(grid, {"one": [{"stages": {"base": metrics}}]})
    assert (line["macro_f1"], line["recall:b.c"]) == (metrics["macro_f1"], metrics["per_predicate"]["b.c"]["recall"])


def test_a_wide_rules_violation_is_short_and_has_an_excerpt():
    names = [f"p{n}" for n in range(20)]
    rule_base = rule_base_of(names, [(("exactly_one", *names), None)])
    beliefs = [Belief(s, name, float(s == "Two" and name in names[:2])) for s in ("Two", "None") for name in names]
    two, none = violation_rows(rule_base, "base", beliefs, {"Two": " A\nlong  text" + " x" * 500})
    accepted = " ".join(f"Accepts: {rule_base.say('Two', name)}" for name in names[:2])
    assert two["contradiction"] == f"{accepted} Rejects the other 18."
    assert two["excerpt"] == "A long text" + " x" * 44 + "…"
    assert (none["contradiction"], none["excerpt"]) == ("Rejects all 20 sentences.", "")
