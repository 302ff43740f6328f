from collections import Counter

from loco_ray.io.tables import read_rows
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from tests.conftest import ROOT

TEXTS = ROOT / "loco_ray" / "demo" / "texts"


def test_no_text_is_in_two_tables_and_a_test_label_settles_every_predicate():
    items, test, new = ([row for _, row in read_rows(TEXTS / f"{name}.csv")] for name in ("items", "test", "new"))
    for column in ("id", "text"):
        assert max(Counter(row[column] for row in items + test + new).values()) == 1
    rule_base = read_rules(TEXTS / "rules.yaml")
    theory = ground(rule_base, ANY_SUBJECT).theory
    categories = {row["labels"] for row in test}
    assert len(categories) == 12
    for category in categories:
        assert (theory.forced({category: True}).keys() | {category}) == rule_base.predicates.keys()
    assert {row["labels"] for row in items} == categories | {"kitchen", "groceries", "electronics", "outdoors", ""}
