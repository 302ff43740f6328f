"""`check`, `metrics` and `correct`, which need no model."""

import numpy as np
import pandas as pd
import pytest
import yaml

import loco_ray
from loco_ray import InputError

RULES = {
    "predicates": {"penguin": "{x} is a penguin.", "bird": "{x} is a bird.", "flies": "{x} can fly."},
    "rules": ["penguin -> bird", "penguin -> ~flies"],
}
FACTS = [
    {"subject": "7", "predicate": "penguin", "value": True},
    {"subject": "7", "predicate": "flies", "value": False},
    {"subject": "8", "predicate": "penguin", "value": False},
    {"subject": "8", "predicate": "bird", "value": True},
]
# Subject 7 is a flying penguin, and subject 8 is wrongly no bird: one hit, one false alarm and one miss.
BELIEFS = [
    {"subject": subject, "predicate": predicate, "p": p}
    for subject, row in {"7": (0.9, 0.8, 0.6), "8": (0.2, 0.4, 0.7)}.items()
    for predicate, p in zip(RULES["predicates"], row, strict=True)
]


def saved(rows, folder):
    path = folder / f"{list(rows[0])[-1]}.csv"
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


TABLES = {
    "path": saved,
    "path as text": lambda rows, folder: str(saved(rows, folder)),
    "rows": lambda rows, _: rows,
    "generator": lambda rows, _: iter(rows),
    "dict of columns": lambda rows, _: pd.DataFrame(rows).to_dict("list"),
    "frame": lambda rows, _: pd.DataFrame(rows),
    "named index": lambda rows, _: pd.DataFrame(rows).set_index(["subject", "predicate"]),
    "unnamed index": lambda rows, _: pd.DataFrame(rows, index=range(50, 50 + len(rows))),
    "numeric ids": lambda rows, _: pd.DataFrame(rows).astype({"subject": int}),
    "nullable types": lambda rows, _: pd.DataFrame(rows).astype({"predicate": "category"}).convert_dtypes(),
}
WIDE = pd.DataFrame({"subject": [7, 8], "penguin": [1, 0], "bird": [np.nan, 1], "flies": [False, None]})


@pytest.mark.parametrize("form", TABLES.values(), ids=TABLES)
def test_every_form_of_table_gives_the_same_result(form, tmp_path):
    assert loco_ray.check(RULES, form(FACTS, tmp_path)).counts == loco_ray.check(RULES, FACTS).counts
    for beliefs, facts in ((form(BELIEFS, tmp_path), FACTS), (BELIEFS, form(FACTS, tmp_path))):
        metrics = loco_ray.metrics(beliefs, RULES, facts)
        assert (metrics.f1, metrics.rules, metrics.neg, metrics.statements) == (0.5, 0.75, None, 6)
    corrected = loco_ray.correct(form(BELIEFS, tmp_path), RULES)
    assert [(b.subject, b.predicate) for b in corrected if b.answer] == [
        ("7", "penguin"),
        ("7", "bird"),
        ("8", "flies"),
    ]


@pytest.mark.parametrize(
    "facts",
    [WIDE, WIDE.set_index("subject"), {7: {"penguin": "yes", "flies": "no"}, 8: {"penguin": False, "bird": np.True_}}],
    ids=["gaps", "named index", "nested"],
)
def test_facts_with_a_column_for_each_predicate(facts):
    assert loco_ray.metrics(BELIEFS, RULES, facts) == loco_ray.metrics(BELIEFS, RULES, FACTS)


def test_rules_as_a_file_a_dict_or_a_taxonomy(tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(RULES))
    taxonomy = pd.DataFrame({"class": ["bird", "penguin"], "parent": [np.nan, "bird"]})
    facts = pd.DataFrame({"subject": ["wren", "Pingu"], "penguin": [False, True], "bird": [True, False]})
    for rules in (tmp_path / "rules.yaml", RULES, taxonomy):
        assert loco_ray.check(rules).conflicts == []
        (conflict,) = loco_ray.check(rules, facts).conflicts
        assert (conflict.subject, {fact.line for fact in conflict.facts}) == ("Pingu", {2})


def test_corrected_beliefs_can_be_measured_saved_and_tabled(tmp_path):
    beliefs = pd.DataFrame(BELIEFS).assign(note="mine")
    corrected = loco_ray.correct(beliefs, RULES, correction={"abstain_below": 0.6})
    # Of subject 8's worlds, those with no penguin weigh 0.8, and the one with a penguin 0.2 * 0.4 * 0.3.
    assert corrected[4].posterior == pytest.approx((0.8 * 0.4 + 0.024) / 0.824)
    assert (corrected.changed, corrected.abstained) == (1, 1)
    assert corrected.to_pandas()["note"].tolist() == ["mine"] * 6
    corrected.save(tmp_path / "corrected.csv")
    for table in (corrected, corrected.to_pandas(), tmp_path / "corrected.csv"):
        metrics = loco_ray.metrics(table, RULES, FACTS)
        assert (metrics.rules, metrics.abstained) == (1, 1)
    assert metrics.baselines["always_yes"].f1 == pytest.approx(2 / 3)


def test_warnings_go_through_logging(caplog, capfd):
    loco_ray.metrics(BELIEFS[:3], RULES, FACTS)
    assert [(record.name, record.levelname, record.message) for record in caplog.records] == [
        ("loco_ray", "WARNING", "2 of 4 facts have no belief, and are left out.")
    ]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("beliefs", "cause"),
    [
        ([], "^beliefs"),
        (pd.DataFrame(columns=["subject", "predicate", "p"]), "^beliefs"),
        (pd.DataFrame(BELIEFS).replace(0.6, np.nan), "^beliefs.*3.*expected a probability"),
        (pd.DataFrame(BELIEFS).replace("bird", "brid"), "^beliefs.*2.*'brid'.*'bird'"),
        (pd.DataFrame(BELIEFS).rename(columns={"p": "subject"}), "'subject' appears twice"),
        (BELIEFS[0], "expected a path, a DataFrame"),
        (3, "expected a path, a DataFrame"),
        ("no-such.csv", "no-such.csv"),
    ],
)
def test_unusable_tables(beliefs, cause):
    with pytest.raises(InputError, match=cause):
        loco_ray.metrics(beliefs, RULES)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"rules": RULES, "method": "exakt"}, "Did you mean 'exact'"),
        ({}, "needs .*rules"),
        ({"rules": RULES, "abstain_below": 0.5}, "Did you mean 'correction.abstain_below'"),
        ({"rules": RULES | {"rules": ["bird", "~bird"]}}, "cannot all hold"),
    ],
)
def test_unusable_corrections(arguments, cause):
    with pytest.raises(InputError, match=cause):
        loco_ray.correct(BELIEFS, **arguments)
