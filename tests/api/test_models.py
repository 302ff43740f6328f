"""`load` and `audit`, against what the first release wrote with the same tiny model."""

import numpy as np
import pandas as pd
import pytest
import yaml

import loco_ray
from loco_ray import InputError
from loco_ray.data.belief_files import read_beliefs
from tests.released.conftest import V1
from tests.table import TINY_MODEL

SUBJECTS = ["gentoo", "owl", "cod"]
LABELS = [["fish"], ["penguin", "bird"], ["fish"]]
"""The true answers in the stored run's corrected.csv."""


def test_a_stored_run_and_its_export_predict_what_the_run_corrected_to(stored):
    of_run = loco_ray.load("finished").predict(SUBJECTS)
    assert [(each.subject, each.labels) for each in of_run] == list(zip(SUBJECTS, LABELS, strict=True))
    # Only one world has a penguin, so that answer's posterior is the whole world's probability.
    assert of_run[1].confidence == pytest.approx(0.2670102566627498, abs=1e-4)

    with pytest.raises(InputError, match="holds no rule base"):
        loco_ray.load("export")
    exported = loco_ray.load(stored / "export", yaml.safe_load((stored / "rules.yaml").read_text()))
    table = exported.predict(pd.Series(SUBJECTS, index=[5, 3, 4])).to_pandas()
    assert table["labels"].tolist() == LABELS
    assert table["confidence"].tolist() == pytest.approx([each.confidence for each in of_run], abs=1e-3)


def test_folders_that_cannot_be_loaded(stored):
    with pytest.raises(InputError, match="neither a run folder nor an export"):
        loco_ray.load("model")
    with pytest.raises(InputError, match="holds no tuned weights"):
        loco_ray.load("cut-off")
    (stored / "rules.yaml").write_text((stored / "rules.yaml").read_text().replace("0.5", "5"))
    with pytest.raises(InputError, match="has changed since"):
        loco_ray.load("finished")


@pytest.fixture(scope="module")
def model():
    return loco_ray.load(V1 / "export", V1 / "rules.yaml")


def test_many_items_keep_their_order(model):
    assert [each.labels for each in model.predict(iter(SUBJECTS * 7))] == LABELS * 7


def test_no_items(model):
    table = model.predict([]).to_pandas()
    assert (len(table), list(table)) == (0, ["subject", "labels", "confidence", "abstained", "was_cut"])


def test_an_audit_finds_what_the_stored_run_found_of_its_base_model():
    audit = loco_ray.audit(V1 / "rules.yaml", pd.Series(SUBJECTS), TINY_MODEL)
    expected = read_beliefs(V1 / "finished" / "beliefs" / "base.csv")
    assert [b.text for b in audit.beliefs] == [b.text for b in expected]
    assert [b.p for b in audit.beliefs] == pytest.approx([b.p for b in expected], abs=1e-5)
    both_or_neither = sum((b.p > 0.5) == (b.p_negated > 0.5) for b in expected)
    assert (audit.metrics["neg"]["violated"], audit.metrics.f1) == (both_or_neither, None)
    assert audit.contradictions
    assert {row["subject"] for row in audit.contradictions} <= set(SUBJECTS)
    assert loco_ray.metrics(loco_ray.correct(audit.beliefs, V1 / "rules.yaml"), V1 / "rules.yaml").rules == 1


def test_an_audit_of_nothing_is_refused():
    with pytest.raises(InputError, match="items: holds no"):
        loco_ray.audit(V1 / "rules.yaml", [], TINY_MODEL)


def test_a_lone_string_is_one_item(model):
    assert model.predict("owl") == model.predict(["owl"])
    assert {b.subject for b in loco_ray.audit(V1 / "rules.yaml", "owl", TINY_MODEL).beliefs} == {"owl"}


def test_items_are_read_as_a_tables_subjects_are(model):
    assert model.predict(np.array([7, 8])) == model.predict(["7", " 8 "]) == model.predict(["7", "8"])


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (pd.Series(["owl", np.nan]), "item 2 is empty"),
        (["owl", "cod", " "], "item 3 is empty"),
        (pd.DataFrame({"animal": SUBJECTS, "legs": 2}), "no 'text' or 'subject' column among: animal"),
    ],
)
def test_unusable_items(model, items, cause):
    with pytest.raises(InputError, match=cause):
        model.predict(items)


def test_a_run_whose_rules_are_lost_is_exported_without_them(stored):
    (stored / "rules.yaml").unlink()
    loco_ray.export("finished", "again")
    assert (stored / "again" / "config.json").exists() and not (stored / "again" / "rule-base.json").exists()
