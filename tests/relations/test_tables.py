"""`check`, `metrics` and `correct` on tables of pairs, worked out by hand."""

import json
import random
from itertools import combinations, pairwise, permutations

import pytest
from scipy.special import logit

import loco_ray
from loco_ray import InputError
from loco_ray.cli import main
from loco_ray.io.tables import read_rows
from tests.conftest import ROOT
from tests.endpoint import endpoint
from tests.relations.conftest import MATCHING, ORDER, wide

JUDGE = ROOT / "examples" / "judge"


def test_a_cycle_is_one_conflict_in_sentences(here, capsys):
    (here / "facts.csv").write_text("subject,object,better\nAnn,Bo,yes\nAnn,Di,yes\nCy,Ann,yes\nBo,Cy,yes\n")
    assert main(["check", "--rules", "rules.yaml", "--facts", "facts.csv"]) == 1
    facts = [line.strip() for line in capsys.readouterr().out.splitlines() if "fact:" in line]
    assert facts == [
        "fact: Ann is better than Bo. (line 2)",
        "fact: Bo is better than Cy. (line 5)",
        "fact: Cy is better than Ann. (line 4)",
    ]


def test_a_long_cycle_is_found_and_mended_at_its_weakest_pair():
    names = [f"E{number}" for number in range(300)]
    ring = [(first, second, 0.6 if first == "E7" else 0.9) for first, second in pairwise([*names, names[0]])]
    (conflict,) = loco_ray.check(ORDER, wide("better", *((a, b, True) for a, b, _ in ring))).conflicts
    assert len(conflict.facts) == 300
    corrected = loco_ray.correct(wide("better", *ring), ORDER)
    assert [belief.subject for belief in corrected if not belief.answer] == ["E7"]
    assert [row["subject"] for row in corrected.ranking()] == names[8:] + names[:8]


def test_a_cycle_counts_where_each_pair_is_given_one_way_round():
    measured = loco_ray.metrics(wide("better", ("A", "B", 1), ("B", "C", 1), ("C", "A", 1)), ORDER)
    assert (measured.triples, measured.rules, measured.swap) == (0, None, None)
    assert measured.subjects_consistent < 1


def test_two_matches_without_the_third_count_whichever_way_round_they_are_given():
    for third, expected in ((0.1, 0), (0.9, 1)):
        measured = loco_ray.metrics(wide("same", ("A", "B", 0.9), ("A", "C", 0.8), ("B", "C", third)), MATCHING)
        assert (measured.triples, measured.subjects_consistent == 1) == (expected, expected)


def test_ties_in_a_weak_order_are_no_cycle():
    weak = ORDER | {"rules": ["better(x, y) | better(y, x)", "transitive(better)"]}
    ring = [("A", "B"), ("B", "C"), ("C", "A")]
    for back, expected in ((0.7, None), (0.3, 0)):
        rows = wide("better", *((a, b, 0.9) for a, b in ring), *((b, a, back) for a, b in ring))
        assert loco_ray.metrics(rows, weak).triples == expected


def test_a_fact_scores_a_verdict_that_was_given_the_other_way_round(capsys):
    verdicts = wide("better", ("A", "B", 0.9), ("B", "C", 0.7))
    facts = wide("better", ("B", "A", False), ("C", "B", True))
    assert loco_ray.metrics(verdicts, ORDER, facts)["pair_accuracy"] == {"value": 0.5, "violated": 1, "applicable": 2}
    assert "no belief" not in capsys.readouterr().err
    partial_order = ORDER | {"rules": ["asymmetric(better)"]}  # There a "no" says nothing of the other way.
    assert loco_ray.metrics(verdicts, partial_order, facts).pair_accuracy == 0
    assert "1 of 2 facts have no belief" in capsys.readouterr().err


def test_a_pair_that_is_labelled_both_ways_round_counts_twice():
    verdicts = wide("better", ("A", "B", 0.9), ("B", "A", 0.7))
    facts = wide("better", ("A", "B", True), ("B", "A", False))
    assert loco_ray.metrics(verdicts, ORDER, facts).pair_accuracy == 0.5


def test_a_search_says_that_it_cannot_abstain(capsys):
    rows = wide("better", *((first, second, 0.6) for first, second in pairwise("ABCDEFG")))
    assert not loco_ray.correct(rows, ORDER, correction={"abstain_below": 0.9}).abstained
    assert "6 answers were found by a search" in capsys.readouterr().err


def test_one_name_in_two_groups_is_two_entities():
    rows = wide("better", ("A", "B", True), ("B", "A", True))
    assert loco_ray.check(ORDER, rows).conflicts
    assert not loco_ray.check(ORDER, [row | {"group": group} for row, group in zip(rows, "12", strict=True)]).conflicts


def test_an_order_too_large_for_a_circuit_is_the_best_of_all_permutations():
    rng = random.Random(0)
    p = {pair: rng.uniform(0.05, 0.95) for pair in combinations("ABCDEFG", 2)}
    gains = {pair: logit(each) for pair, each in p.items()}
    best = max(permutations("ABCDEFG"), key=lambda order: sum(gains.get(pair, 0) for pair in combinations(order, 2)))
    corrected = loco_ray.correct(wide("better", *((*pair, each) for pair, each in p.items())), ORDER)
    assert tuple(row["subject"] for row in corrected.ranking()) == best


@pytest.mark.parametrize("rules", [ORDER, MATCHING], ids=["order", "matching"])
def test_answers_obey_the_rules_when_time_is_up(rules, capsys):
    rng = random.Random(0)
    (name,) = rules["predicates"]
    rows = wide(name, *((f"E{a}", f"E{b}", rng.random()) for a, b in rng.sample(list(combinations(range(40), 2)), 200)))
    corrected = loco_ray.correct(rows, rules, compiler={"seconds": 1e-9})
    assert "reached the time limit" in capsys.readouterr().err
    assert 0 < corrected.changed < 100
    assert not loco_ray.check(rules, wide(name, *((b.subject, b.object, b.answer) for b in corrected))).conflicts


def test_an_entity_that_was_never_compared_gets_no_rank():
    rules = ORDER | {"predicates": ORDER["predicates"] | {"good": "{x} is good."}}
    rows = [{"subject": "C", "object": "", "good": 0.9}, *wide("better", ("A", "B", 0.2))]
    assert [row["subject"] for row in loco_ray.correct(rows, rules).ranking()] == ["B", "A"]


def test_matches_become_clusters():
    rows = wide("same", ("a", "b", 0.9), ("b", "c", 0.8), ("a", "c", 0.4), ("c", "d", 0.6), ("a", "d", 0.1))
    corrected = loco_ray.correct(rows, MATCHING)
    assert {row["subject"]: row["cluster"] for row in corrected.clusters()} == {"a": 1, "b": 1, "c": 1, "d": 2}
    with pytest.raises(InputError, match="no ranking can be written"):
        corrected.ranking()


def test_the_guide_goes_from_verdicts_to_a_ranking(here, capsys):
    given = ["--rules", str(JUDGE / "rules.yaml"), "--beliefs", str(JUDGE / "verdicts.csv")]
    assert main(["metrics", *given, "--json"]) == 0
    measured = json.loads(capsys.readouterr().out)
    assert [(measured[key]["violated"], measured[key]["applicable"]) for key in ("swap", "triples")] == [(2, 9), (1, 5)]
    assert main(["correct", *given, "--out", "corrected.csv", "--ranking", "ranking.csv"]) == 0
    ranked = [(row["group"], row["subject"]) for _, row in read_rows(here / "ranking.csv")]
    assert ranked == [("Q1", name) for name in "ABCD"] + [("Q2", name) for name in "BAC"]
    assert loco_ray.metrics(here / "corrected.csv", JUDGE / "rules.yaml").rules == 1


def test_baselines_know_only_position_length_or_one_score():
    items = [{"id": name, "text": "word " * length} for name, length in zip("ABC", (1, 3, 2), strict=True)]
    facts = wide("better", ("A", "B", True), ("B", "C", True), ("C", "A", False))
    beliefs = wide("better", *((a, b, 0.9 if a < b else 0.1) for a, b in permutations("ABC", 2)))
    baselines = loco_ray.metrics(beliefs, ORDER, facts, items=items).baselines
    scores = {name: (each.pair_accuracy, each.swap) for name, each in baselines.items()}
    assert scores["first_wins"] == (pytest.approx(2 / 3), 0)
    assert scores["longer_wins"] == (pytest.approx(1 / 3), 1)
    assert scores["entity_score"] == (1, 1)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("better", "takes two arguments"),
        ("better(x)", "takes two arguments"),
        ("better(x, x)", "distinct entities"),
        ("better(x, Ann)", "not a variable"),
        ("good -> better(x, y)", "takes one argument"),
        ("transitive(good)", "is no relation"),
        ("inverse(better)", "takes two arguments"),
        ("transitiv(better)", "Did you mean 'transitive'"),
    ],
)
def test_a_bad_rule_is_named(rule, cause):
    with pytest.raises(InputError, match=cause):
        loco_ray.check({"predicates": ORDER["predicates"] | {"good": "{x} is good."}, "rules": [rule]})


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("subject,better\nA,1\n", "2: 'better' relates two entities"),
        ("subject,object,better\nA,A,1\n", "2: .* 'A' twice"),
        ("subject,object,better\nA,B,1\nA,B,0\n", "3: 'better' of 'A' and 'B' has another value on line 2"),
        ("group,subject,object,better\nq,A,B,1\n,B,C,1\n", "3: the group is empty"),
    ],
)
def test_a_bad_row_is_named(here, table, cause):
    (here / "facts.csv").write_text(table)
    with pytest.raises(InputError, match=f"facts.csv:{cause}"):
        loco_ray.check("rules.yaml", "facts.csv")


def test_a_rule_that_yaml_cut_at_its_comma_is_explained(here):
    (here / "cut.yaml").write_text('predicates: {b: "{x} beats {y}."}\nrules:\n- {rule: b(x, y), weight: 2}\n')
    with pytest.raises(InputError, match=r"cut.yaml:3: .* needs quotes"):
        loco_ray.check("cut.yaml")


def test_the_new_columns_mean_nothing_without_relations():
    rules = {"predicates": {"good": "{x} is good."}, "rules": []}
    (belief,) = loco_ray.correct([{"subject": "A", "predicate": "good", "p": 0.9, "object": "B", "group": "q"}], rules)
    assert (belief.object, belief.group, dict(belief.extra)) == ("", "", {"object": "B", "group": "q"})
    rows = [{"subject": "A", "predicate": "good", "p": 0.9, "object": other} for other in "BC"]
    with pytest.raises(InputError, match="beliefs:2: this row differs from another in its object"):
        loco_ray.correct(rows, rules)


def test_too_many_triples_are_refused_before_a_model_is_asked():
    with endpoint() as server, pytest.raises(InputError, match=r"63,520,800 tuples .* the limit is 50,000,000"):
        loco_ray.audit(ORDER, [f"E{number}" for number in range(400)], "judge", url=server.url)
    assert not server.requests


@pytest.mark.parametrize(
    "table",
    [
        "question_id,model_a,model_b,better\n1,A,B,1\n2,B,C,1\n3,C,A,1\n",
        "question_id,model_a,model_b,predicate,p,value\n1,A,B,better,1,1\n2,B,C,better,1,1\n3,C,A,better,1,1\n",
    ],
    ids=["wide", "long"],
)
def test_a_judges_own_columns_can_be_named(here, table):
    (here / "verdicts.csv").write_text(table)
    with pytest.raises(InputError, match=r"verdicts.csv:1: no 'subject'"):
        loco_ray.correct("verdicts.csv", ORDER)
    named = {"subject": "model_a", "object": "model_b"}
    with pytest.raises(InputError, match="--columns group='question_id'"):
        loco_ray.correct("verdicts.csv", ORDER, columns=named)
    assert loco_ray.correct("verdicts.csv", ORDER, columns=named | {"group": "question_id"}).changed == 0
    assert not loco_ray.check(ORDER, "verdicts.csv", columns=named | {"group": "question_id"}).conflicts
    with pytest.raises(InputError, match=r"verdicts.csv:1: no 'questions' column"):
        loco_ray.check(ORDER, "verdicts.csv", columns=named | {"group": "questions"})


@pytest.mark.parametrize("role", ["facts", "items"])
def test_ids_that_pandas_saved_as_decimals_are_the_same_entities(here, role):
    (here / "pairs.csv").write_text("subject,object,better\n1,2.0,1\n2,3.0,1\n3,1.0,1\n3,,\n")
    (conflict,) = loco_ray.check(ORDER, **{role: "pairs.csv"}).conflicts
    assert conflict.subjects == ["1", "2", "3"]
    (here / "pairs.csv").write_text("subject,object,better\n1,1.0,1\n1.0,2.0,1\n")
    assert loco_ray.check(ORDER, **{role: "pairs.csv"}).counts["subjects"] == 3


def test_an_id_column_does_not_stand_in_for_a_misspelt_subject():
    rows = [{"id": 1, "model_a": "A", "model_b": "B", "better": 0.9}]
    with pytest.raises(InputError, match=r"no 'modela' column.*Did you mean 'model_a'"):
        loco_ray.correct(rows, ORDER, columns={"subject": "modela", "object": "model_b"})


def test_names_that_differ_only_in_case_are_refused(capsys):
    rows = wide("better", ("Ann", "Bo", True), ("Bo", "ann", True))
    loco_ray.check(ORDER, [row | {"group": group} for row, group in zip(rows, "12", strict=True)])
    assert "only in case" not in capsys.readouterr().err
    with pytest.raises(InputError, match="'ann' and 'Ann' on line 1 differ only in case"):
        loco_ray.check(ORDER, rows)
    assert not loco_ray.check(ORDER, rows, columns={"case": "matters"}).conflicts


def test_repeated_verdicts_are_votes():
    rows = wide("better", ("A", "B", 1), ("A", "B", 0), ("A", "B", 1), ("A", "B", 1))
    corrected = loco_ray.correct(rows, ORDER)
    assert [(b.p, b.answer, b.posterior) for b in corrected] == [(p, True, pytest.approx(0.75)) for p in (1, 0, 1, 1)]


@pytest.mark.parametrize("column", ["qid", "task_id"])
def test_a_column_like_a_group_is_never_passed_over(column):
    rows = [{column: number, "subject": "A", "predicate": "better", "object": "B", "p": 0.9} for number in (1, 2)]
    with pytest.raises(InputError, match=f"several values of {column!r}"):
        loco_ray.metrics(rows, ORDER)
    assert loco_ray.metrics([row | {"group": ""} for row in rows], ORDER).statements == 1
    assert loco_ray.metrics(rows[:1], ORDER).statements == 1


def test_the_object_column_of_items_is_not_dropped_without_a_word(capsys):
    rules = {"predicates": {"better": "{x} is better."}, "rules": []}
    loco_ray.check(rules, items=wide("better", ("A", "B", True), ("B", "A", True)))
    assert "the 'object' column means nothing" in capsys.readouterr().err


def test_the_tables_to_tune_on_have_the_named_columns_too():
    rows = [{"a": "A", "b": "B", "better": 1}]
    assert loco_ray.correct(rows, ORDER, columns={"subject": "a", "object": "b"}, tune_on=(rows, rows)).changed == 0


def test_a_judges_table_is_not_replaced_by_one_without_its_notes(here):
    table = "subject,object,better,note\nA,B,0.9,A cites its sources\n"
    (here / "verdicts.csv").write_text(table)
    command = ["correct", "--rules", "rules.yaml", "--beliefs"]
    assert main([*command, "verdicts.csv", "--out", "verdicts.csv"]) == 2
    assert (here / "verdicts.csv").read_text() == table
    assert main([*command, "verdicts.csv", "--out", "long.csv"]) == 0
    assert main([*command, "long.csv", "--out", "long.csv"]) == 0
