"""`check`, `metrics`, `audit` and `correct` under a policy."""

import json

import pandas as pd
import pytest

import loco_ray
from loco_ray.cli import main
from loco_ray.errors import InputError
from tests.decisions.test_doors import EXAMPLE, POLICY

DECISIONS = EXAMPLE / "assistant.jsonl"
FIELDS = {"days": "number", "limit": "number", "since": "date", "tier": ["gold", "plain"], "final": "boolean"}


def remarks_on(decisions, rules=()):
    policy = {
        "fields": FIELDS,
        "predicates": {"eligible": "{x} is eligible."},
        "decisions": decisions,
        "rules": list(rules),
    }
    return loco_ray.check(policy).remarks


def test_check_finds_decisions_that_never_or_always_hold():
    decisions = {
        "a": "days <= 14 & days > 30",
        "b": "since < 2026-01-02 | since > 2026-01-01",
        "c": "days < 2 | days > 2",
    }
    decisions["d"] = "days < limit & limit <= 5 & days >= 5"
    assert [(each.kind, each.about) for each in remarks_on(decisions)] == [
        ("never", ["a"]),
        ("always", ["b"]),
        ("never", ["d"]),
    ]
    assert loco_ray.check(POLICY).remarks == []


def test_check_finds_a_rule_that_adds_nothing_with_a_row_that_another_rule_covers():
    (remark,) = remarks_on({}, ["days <= 14 -> eligible", "days <= 30 -> eligible"])
    assert (remark.kind, remark.about) == ("redundant", ["days <= 14 -> eligible", "days <= 30 -> eligible"])
    assert remark.example["days"] <= 14 and not remark.example["eligible"]


def test_check_finds_rules_that_clash_with_a_row_that_predict_refuses():
    rules = ["tier = gold & days < limit & limit < 0.5 -> eligible", "days > 0 & since >= 2030-05-01 -> ~eligible"]
    (remark,) = remarks_on({}, rules)
    row = remark.example
    assert (remark.kind, remark.about) == ("clash", rules)
    assert row["tier"] == "gold" and 0 < row["days"] < row["limit"] < 0.5 and row["since"] >= "2030-05-01"
    assert remarks_on({}, ["days <= 14 -> eligible", "days > 30 -> ~eligible", "eligible -> ~final"]) == []

    policy = {"fields": FIELDS, "decisions": {"pay": "days <= 30", "deny": "final"}, "rules": ["~(pay & deny)"]}
    findings = loco_ray.check(policy)
    assert not findings.is_sound
    with pytest.raises(InputError, match="what is known breaks"):
        loco_ray.load(rules=policy).predict([findings.remarks[0].example])


@pytest.mark.parametrize("command", [["metrics", "--beliefs"], ["audit", "--items"]])
def test_another_systems_decisions_that_break_the_policy_are_listed(command, capsys):
    assert main([*command, str(DECISIONS), "--rules", str(POLICY), "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)["contradictions"]
    assert [(each["subject"], each["rule"]) for each in listed] == [
        ("a2", "the decision refund"),
        ("a3", "the decision refund; the decision manager"),
    ]
    assert "gift_card is yes." in listed[0]["contradiction"]


def test_rows_with_no_ids_go_by_their_numbers():
    found = loco_ray.audit(POLICY, pd.read_json(DECISIONS, lines=True).drop(columns="id"))
    assert [each["subject"] for each in found.contradictions] == ["2", "3"]
    assert "gift_card is yes." in found.report() and "Rows that break the policy: 2." in repr(found)


def test_correct_keeps_the_fields_wherever_they_are_given(tmp_path):
    policy = {"fields": {"days": "number", "gift_card": "boolean"}, "decisions": {"refund": "days <= 30 & ~gift_card"}}
    fields = [{"id": "gift", "days": 3, "gift_card": True}, {"id": "late", "days": 45, "gift_card": False}]
    wide = [row | {"refund": 1} for row in fields]
    long = [{"id": row["id"], "predicate": "refund", "p": 1} for row in fields]
    loco_ray.correct(wide, policy).save(tmp_path / "again.csv")
    both = [row | own for row, own in zip(fields, long, strict=True)]
    for beliefs, items in ((wide, None), (long, fields), (both, None), (tmp_path / "again.csv", None)):
        corrected = loco_ray.correct(beliefs, policy, items=items)
        assert [(each.subject, each.answer) for each in corrected if each.predicate == "refund"] == [
            ("gift", False),
            ("late", False),
        ]
        assert all(each.answer == each.p for each in corrected if each.predicate != "refund")
        assert len(loco_ray.metrics(beliefs, policy, items=items).contradictions) == (
            0 if beliefs == tmp_path / "again.csv" else 2
        )
    with pytest.raises(InputError, match="for 'gift', what is known breaks"):
        loco_ray.correct(wide, policy, facts=[{"subject": "gift", "predicate": "refund", "value": True}])
