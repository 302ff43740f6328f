"""Past cases that have only their outcome teach the conditions."""

import json
from itertools import product

import loco_ray
from tests.items.conftest import read_table, write_table
from tests.jobs import run_here

WORDS = {(False, False): "qqq qqq", (True, False): "zzz qqq", (False, True): "qqq kkk", (True, True): "zzz kkk"}


def policy(most):
    predicates = {"damaged": "{x} is about damage.", "opened": "{x} is about an open box."}
    return {
        "fields": {"days": "number"},
        "predicates": predicates,
        "decisions": {"refund": f"(days > {most} & damaged) | (days <= {most} & ~opened)"},
    }


def cases(numbers, most):
    for number, (damaged, opened), days in product(numbers, WORDS, (10, 25, 40)):
        yield f"{WORDS[damaged, opened]} {number}", days, "yes" if (damaged if days > most else not opened) else "no"


def test_outcomes_alone_teach_conditions_that_outlast_a_change_of_threshold(tmp_path, tiny_bert):
    (tmp_path / "policy.yaml").write_text(json.dumps(policy(30)))
    header = ("text", "days", "refund")
    write_table(tmp_path / "items.csv", [header, *cases(range(4), 30), ("zzz kkk", "", "yes"), ("", 10, "no")])
    write_table(tmp_path / "test.csv", [header, *cases([4], 30)])
    data = "{rules: policy.yaml, items: items.csv, test_items: test.csv}"
    (tmp_path / "job.yaml").write_text(f"data: {data}\nmodel: {tiny_bert}\noutput_dir: {tmp_path}/run\n")
    run_here(tmp_path / "job.yaml", "train.epochs=30", "train.learning_rate=0.003")

    corrected = read_table(tmp_path / "run" / "beliefs" / "corrected.csv")
    kept = {int(row["subject"]): row["answer"] for row in corrected if row["predicate"] == "days <= 30"}
    assert kept == dict(enumerate(["true", "true", "false"] * 4, 1))
    scores = json.loads((tmp_path / "run" / "results.json").read_text())["stages"]["corrected"]["per_predicate"]
    assert set(scores) == {"damaged", "opened", "refund"}
    for most, rules in ((30, None), (14, policy(14))):
        texts, days, outcomes = zip(*cases([4], most), strict=True)
        decided = loco_ray.load(tmp_path / "run", rules).predict({"text": texts, "days": days})
        assert tuple(row["refund"] for row in decided) == outcomes
