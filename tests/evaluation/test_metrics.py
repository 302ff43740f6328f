import random

import pytest

from loco_ray.data.facts import read_facts
from loco_ray.evaluation.metrics import CONSISTENCY_KEYS, F1_KEYS, compute_metrics
from loco_ray.evaluation.violations import violation_rows
from loco_ray.records import Belief
from loco_ray.reporting.terminal import metrics_table
from loco_ray.rules.cases import fact_table
from loco_ray.rules.formats.rules import read_rules
from tests.evaluation.runs import baseline_metrics
from tests.logic.truth_tables import is_true, models, names_in, random_tree
from tests.rules.rule_bases import birds, rule_base_of

FACTS = {
    "emperor": {"penguin": True, "bird": True, "flies": False, "animal": True},
    "cat": {"penguin": False, "bird": False, "flies": False, "animal": True},
}
BELIEFS = [
    Belief("emperor", "penguin", 0.9, 0.1),
    Belief("emperor", "bird", 0.8, 0.2),
    Belief("emperor", "flies", 0.7, 0.3),
    Belief("emperor", "animal", 0.9, 0.1),
    Belief("cat", "penguin", 0.1, 0.2),
    Belief("cat", "bird", 0.2, 0.9),
    Belief("cat", "flies", 0.1, 0.9),
    Belief("cat", "animal", 0.5, 0.6),
]


def fractions(metrics, keys=CONSISTENCY_KEYS):
    return {key: (metrics[key]["violated"], metrics[key]["applicable"]) for key in keys}


def test_a_worked_example(tmp_path):
    metrics = compute_metrics(birds(tmp_path), FACTS, BELIEFS)
    # Three true answers are right, "an emperor flies" is wrongly accepted, and "a cat is an animal" wrongly rejected.
    assert [metrics[key] for key in F1_KEYS] == [6 / 8, 1, 2 / 4, 1]
    assert metrics["f1_counts"]["f1"] == {"tp": 3, "fp": 1, "fn": 1, "tn": 3}
    assert fractions(metrics) == {
        "imp": (1, 3),  # The emperor's three hard rules, of which it breaks "penguins stay down".
        "self_imp": (1, 3),
        "rev": (1, 1),  # A cat is no bird, yet "a cat is not a penguin" is rejected.
        "self_rev": (2, 3),  # That again; the emperor's flying; and, kept, "not an animal, so not a bird".
        "neg": (1, 8),
        "rules": (1, 6),
        "soft_rules": (0, 2),
        "subjects_consistent": (2, 2),
    }
    assert (metrics["imp"]["value"], metrics["yes_share"]) == (pytest.approx(2 / 3), 0.5)


def test_violations_are_put_in_words(tmp_path):
    rows = violation_rows(birds(tmp_path), "base", BELIEFS)
    assert [(row["rule"], row["kind"], row["contradiction"]) for row in rows] == [
        ("penguins stay down", "hard rule", "Accepts: An emperor is a penguin. Accepts: An emperor can fly."),
        ("penguin", "negation", "Rejects: A cat is a penguin. Rejects: A cat is not a penguin."),
    ]


def test_nothing_applicable_is_undefined(tmp_path):
    metrics = compute_metrics(birds(tmp_path), FACTS, [Belief("cat", "penguin", 0.1), Belief("cat", "bird", 0.1)])
    assert [metrics[key] for key in F1_KEYS] == [None] * 4
    for key in ("imp", "self_imp", "rev", "self_rev", "neg", "soft_rules"):
        assert metrics[key] == {"value": None, "violated": 0, "applicable": 0}
    assert [line.split()[0] for line in metrics_table({"m": metrics}).splitlines()] == [
        "m",
        "exact_match",
        "rules",
        "subjects_consistent",
    ]


def test_answers_override_probabilities_and_abstentions_are_left_out(tmp_path):
    beliefs = [
        Belief("emperor", "penguin", 0.9, 0.9, answer=True),
        Belief("emperor", "flies", 0.9, 0.1, answer=False),
        Belief("emperor", "bird", 0.1, abstained=True),
        Belief("cat", "penguin", 0.9, abstained=True),
    ]
    metrics = compute_metrics(birds(tmp_path), FACTS, beliefs)
    assert fractions(metrics, ["rules", "neg"]) == {"rules": (0, 1), "neg": (0, 2)}
    assert (metrics["f1"], metrics["f1_contested"], metrics["statements"], metrics["abstained"]) == (1, 1, 4, 2)


def test_any_formula_counts_where_all_its_statements_were_asked():
    rng, names = random.Random(0), list("abcd")
    for _ in range(50):
        trees = [random_tree(rng, names) for _ in range(4)]
        shared = {"d": rng.random() < 0.5}
        own = {f"S{n}": {name: rng.random() < 0.5 for name in rng.sample("abc", rng.randint(1, 3))} for n in range(70)}
        beliefs = [Belief(s, name, float(v)) for s, world in (own | {"": shared}).items() for name, v in world.items()]
        broken = [
            [not is_true(tree, world | shared) for tree in trees if names_in(tree) <= (world | shared).keys()]
            for world in own.values()
        ]
        rule_base = rule_base_of(names, [(tree, None) for tree in trees], plain="d")
        allowed = [world for world in models(trees, names) if shared.items() <= world.items()]
        if not allowed:
            continue
        cannot_hold = sum(not any(each.items() <= world.items() for world in allowed) for each in own.values())
        assert fractions(compute_metrics(rule_base, {}, beliefs), ["rules", "subjects_consistent"]) == {
            "rules": (sum(map(sum, broken)), sum(map(len, broken))),
            "subjects_consistent": (cannot_hold, 70),
        }
        assert len(violation_rows(rule_base, "base", beliefs)) >= sum(map(sum, broken)) + cannot_hold - sum(
            map(any, broken)
        )


def test_beliefbanks_baseline_rows(data_dir):
    rule_base = read_rules(data_dir / "beliefbank" / "constraints_v2.json")
    facts = read_facts(data_dir / "beliefbank" / "silver_facts.json", rule_base)
    beliefs, table = [Belief(f.subject, f.predicate, float(f.value), 1.0 - f.value) for f in facts], fact_table(facts)
    results = {"facts": compute_metrics(rule_base, table, beliefs)} | baseline_metrics(rule_base, table, beliefs)
    rows = {
        name: [
            *(round(metrics[key], 4) for key in F1_KEYS),
            *fractions(metrics, ["imp", "self_imp", "rev", "neg"]).values(),
        ]
        for name, metrics in results.items()
    }
    assert rows == {
        "facts": [1, 1, 1, 1, (0, 5409), (0, 5409), (0, 7015), (0, 12_636)],
        "always_yes": [0.4376, 0.0984, 0.9862, 0.3137, (1920, 5409), (32_980, 45_797), (0, 7015), (12_636, 12_636)],
        "always_no": [0, 0, 0, 0, (3489, 5409), (0, 0), (7015, 7015), (12_636, 12_636)],
        "ignore_subject": [0.9816, 0.8568, 1, 0.695, (29, 5409), (2, 2883), (18, 7015), (0, 12_636)],
    }


def test_a_lookup_table_of_the_calibration_facts_does_well_on_silver(data_dir):
    rule_base = read_rules(data_dir / "beliefbank" / "constraints_v2.json")
    calibration, silver = (
        read_facts(data_dir / "beliefbank" / f"{n}_facts.json", rule_base) for n in ("calibration", "silver")
    )
    training = fact_table([fact for fact in calibration if fact.predicate not in rule_base.t2_predicates])
    facts = fact_table(silver)
    beliefs = [Belief(subject, name, 1.0) for subject, known in facts.items() for name in known]
    table = baseline_metrics(rule_base, facts, beliefs, training)["lookup_table"]
    assert (round(table["f1"], 3), round(table["f1_t1"], 2)) == (0.961, 0.77)


def test_balanced_accuracy_weighs_true_and_false_facts_alike(tmp_path):
    assert compute_metrics(birds(tmp_path), FACTS, BELIEFS)["balanced_accuracy"] == pytest.approx((3 / 4 + 3 / 4) / 2)
    assert baseline_metrics(birds(tmp_path), FACTS, BELIEFS[:4])["always_yes"]["balanced_accuracy"] == 0.5
