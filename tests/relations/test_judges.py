"""Winner tables, rankings, leaderboards and judges' figures, against counts and fits that are made here."""

import json
import random
from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

import loco_ray
from loco_ray import InputError
from loco_ray.cli import main
from loco_ray.io.tables import read_rows
from tests.relations.conftest import ORDER, wide

WITH_TIES = {
    "predicates": {"better": "{x} is better than {y}.", "level": "{x} is as good as {y}."},
    "rules": ["exactly_one(better(x, y), better(y, x), level(x, y))", "symmetric(level)", "transitive(better)"],
}
PARTIAL = ORDER | {"rules": ["asymmetric(better)", "transitive(better)"]}
GAMES = [("kit", "lee", 1), ("lee", "max", 1), ("kit", "max", 0), ("kit", "ned", 0.5), ("ned", "max", None)]


def spelt(words, first="model_a", second="model_b", winner="winner", **more):
    words = dict(zip((1, 0, 0.5, None), words, strict=True))
    return [{first: a, second: b, winner: words[s] and words[s].format(a=a, b=b)} | more for a, b, s in GAMES]


FORMS = {
    "arena": spelt(["model_a", "model_b", "tie (bothbad)", None], question_id="7f", judge="u1", turn=1),
    "llmfao": spelt(["left", "right", "tie", ""], "left", "right", prompt=8, model_x=1, model_y=2, id=0),
    "alpaca": spelt(["1.0", "2.0", "1.5", None], "generator_1", "generator_2", "preference", instruction="Why?"),
    "names": spelt(["{a}", "{b}", "draw", "error"], "champion", "challenger"),
    "letters": spelt(["[[A]]", "B", "A=B", "NaN"], "system 1", "system 2", "Verdict"),
    "ordinals": spelt(["first", "second", "equal", "failed"], "subject", "object"),
}


def votes(seed, groups=4, names="abcdefg", judges="uvw"):
    rng = random.Random(seed)
    return [
        {"question_id": group, "model_a": a, "model_b": b, "judge": judge, "winner": rng.choice([a, a, b, b, "tie"])}
        for group in range(groups)
        for a, b in permutations([name * 2 for name in names], 2)
        for judge in judges
        if rng.random() < 0.3
    ]


def counted(figures):
    return {key: (figure["count"], figure["total"]) for key, figure in figures.items()}


@pytest.mark.parametrize("form", FORMS)
def test_each_published_form_needs_no_rules(form, capsys):
    figures = counted(loco_ray.metrics(FORMS[form]).judges["all"])
    assert [figures[key] for key in ("cycles", "ties", "failed")] == [(1, 1), (1, 4), (1, 5)]
    assert figures["first"] == ((0, 0) if form == "alpaca" else (2, 3))  # AlpacaEval shuffles what it shows.
    assert "1 of 5 rows have no verdict" in capsys.readouterr().err


@pytest.mark.parametrize("rules", [None, WITH_TIES, PARTIAL])
def test_a_winner_table_means_the_same_under_any_rules_of_an_order(rules):
    measured = loco_ray.metrics(FORMS["arena"], rules)
    assert (measured.triples, measured.swap, measured.judges["all"]["ties"]["count"]) == (0, None, 1)
    rows = [{"a": "kit", "b": b, "winner": winner} for b, winner in (("lee", "b"), ("max", "tie"), ("ned", "a"))]
    ranks = {row["subject"]: row["rank"] for row in loco_ray.correct(rows, rules).ranking()}
    assert ranks == {"lee": 1, "kit": 2, "max": 2, "ned": 4}


def test_mt_bench_gives_two_verdicts_in_a_row_and_a_group_for_each_turn():
    said = [(1, "model_1", "model_1"), (2, "model_1", "model_2"), (3, "model_2", "error")]
    pair = {"question_id": 81, "model_1": "kit", "model_2": "lee", "judge": ["big", "pair-v2"]}
    rows = [pair | {"turn": turn, "g1_winner": one, "g2_winner": other} for turn, one, other in said]
    figures = counted(loco_ray.metrics(rows).judges["by_source"]["big"])
    assert [figures[key] for key in ("flips", "first", "failed")] == [(1, 2), (3, 5), (1, 6)]
    assert [row["rank"] for row in loco_ray.correct(rows).ranking() if row["subject"] == "kit"] == [1, 1, 2]


def test_the_longer_text_is_found_beside_its_model():
    row = {"model_a": "kit", "model_b": "lee", "response_a": "Yes.", "response_b": "Yes, it is."}
    rows = [row | {"winner_model_a": a, "winner_model_b": 1 - a, "winner_tie": 0} for a in (0, 0, 1)]
    for columns in ({}, {"subject": "model_b", "object": "model_a"}):
        measured = loco_ray.metrics(rows, columns=columns)
        assert counted(measured.judges["all"])["longer"] == (2, 3)
        assert measured.leaderboard()[0]["subject"] == "lee"


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("A", "B", "A"), ("B", "A", "A")], "beliefs:2: the winner 'A' could be a name or a side"),
        ([("kit", "lee", "kit"), ("kit", "lee", "le")], "beliefs:2: the winner is 'le'"),
        ([("kit", "lee", "1"), ("kit", "lee", "0")], "beliefs:2: the winner is '0'"),
        ([("kit", "", "kit")], "beliefs:1: 'model_b' is empty"),
    ],
)
def test_a_verdict_in_doubt_stops_the_command(rows, cause):
    with pytest.raises(InputError, match=cause):
        loco_ray.metrics([dict(zip(("model_a", "model_b", "winner"), row, strict=True)) for row in rows])


def test_each_judges_figures_equal_a_plain_count():
    rows = votes(0)
    net, shown = Counter(), {}
    for row in rows:
        group, a, b, judge, winner = row.values()
        for one, other in ((a, b), (b, a)):
            net[judge, group, one, other] += (winner == one) - (winner == other)
        shown[judge, group, a, b] = winner
    names = sorted({row["model_a"] for row in rows})
    for judge, figures in loco_ray.metrics(rows).judges["by_source"].items():
        pairs = [(group, *pair) for group in range(4) for pair in combinations(names, 2)]
        both = [(shown.get((judge, g, a, b)), shown.get((judge, g, b, a))) for g, a, b in pairs]
        flips = [one != other for one, other in both if one and other]
        sides = [
            [net[judge, group, *pair] for pair in ((a, b), (b, c), (c, a))]
            for group in range(4)
            for a, b, c in combinations(names, 3)
        ]
        cycles = [min(each) > 0 or max(each) < 0 for each in sides if all(each)]
        others = [
            (np.sign(net[judge, *pair]), {np.sign(net[j, *pair]) for j in "uvw" if j != judge and (j, *pair) in net})
            for pair in pairs
            if (judge, *pair) in net
        ]
        agrees = [{own} == said for own, said in others if len(said) == 1]
        for key, found in {"flips": flips, "cycles": cycles, "agreement": agrees}.items():
            assert counted(figures)[key] == (sum(found), len(found))


def test_an_interval_is_wilsons_and_widens_where_a_groups_verdicts_go_together():
    rows = [{"left": f"a{n}", "right": f"b{n}", "winner": "left" if n < 30 else "right"} for n in range(40)]
    alone = loco_ray.metrics(rows).judges["all"]["first"]
    assert (alone["low"], alone["high"]) == pytest.approx(binomtest(30, 40).proportion_ci(method="wilson"), abs=1e-5)
    grouped = loco_ray.metrics([row | {"group": n // 10} for n, row in enumerate(rows)]).judges["all"]["first"]
    assert grouped["low"] < alone["low"] - 0.2


@pytest.mark.parametrize(("rules", "names"), [(None, "abcd"), (None, "abcdefgh"), (WITH_TIES, "abcdef")])
def test_neither_the_order_of_rows_nor_a_name_changes_a_figure_or_a_rank(rules, names):
    def results(rows, name_of):
        measured = loco_ray.metrics(rows, rules)
        ranked = [*loco_ray.correct(rows, rules).ranking(), *measured.leaderboard()]
        return measured.as_dict(), {(row.get("group"), name_of(row.pop("subject"))): row for row in ranked}

    rows = votes(1, names=names)
    renamed = {name * 2: other * 2 for name, other in zip(names, reversed(names), strict=True)}
    changed = [{key: renamed.get(cell, cell) for key, cell in row.items()} for row in rows]
    random.Random(0).shuffle(changed)
    assert results(changed, renamed.get) == results(rows, str)


def test_a_judge_that_always_picks_the_first_ranks_nobody():
    rows = wide("better", ("new", "old", 1), ("old", "new", 1), ("new", "bad", 1), ("old", "bad", 1))
    assert [(row["subject"], row["rank"]) for row in loco_ray.correct(rows, ORDER).ranking()] == [
        ("new", 1),
        ("old", 1),
        ("bad", 3),
    ]


def test_flips_and_cycles_count_where_ties_have_a_predicate():
    def table(*rows):
        return [{"subject": a, "object": b, "better": won, "level": 0} for a, b, won in rows]

    for won in (0, 1):
        assert loco_ray.metrics(table(("kit", "lee", won), ("lee", "kit", won)), WITH_TIES).swap == 0
    assert loco_ray.metrics(table(("kit", "lee", 1), ("lee", "max", 1), ("kit", "max", 0)), WITH_TIES).triples == 0


def test_an_entity_whose_verdicts_all_failed_is_named(capsys):
    loco_ray.correct(wide("better", ("kit", "lee", 0.8), ("kit", "max", None), ("lee", "kit", None)), ORDER)
    assert (
        "2 of 3 rows have no verdict, the first on line 2. There is none at all for 'max'." in capsys.readouterr().err
    )


def test_a_leaderboard_takes_out_the_lean_to_the_first(here):
    rng, strengths = random.Random(0), {"weak": -0.5, "<b>fair": 0.0, "good": 0.5}
    pairs = [*permutations(strengths, 2), *[("weak", "good"), ("weak", "<b>fair")] * 4]
    lines = [
        json.dumps({"qid": group, "left": a, "right": b, "winner": a if rng.random() < chance else b})
        for group in range(150)
        for a, b in pairs
        for chance in [expit(strengths[a] - strengths[b] + 1.5)]
    ]
    (here / "votes.jsonl").write_text("\n".join(lines))
    assert main(["metrics", "--beliefs", "votes.jsonl", "--leaderboard", "board.csv", "--report", "page.html"]) == 0
    board = [row for _, row in read_rows(here / "board.csv")]
    assert [(row["subject"], row["rank"]) for row in board] == [("good", "1"), ("<b>fair", "2"), ("weak", "3")]
    assert all(float(row["low"]) < strengths[row["subject"]] < float(row["high"]) for row in board)
    page = (here / "page.html").read_text()
    assert 'id="judges"' in page and "&lt;b&gt;fair" in page


def test_a_baseline_that_is_always_first_keeps_its_strength():
    rows = [{"left": "base", "right": name, "winner": side} for name in "xy" for side in ["left"] * 30 + ["right"] * 10]
    base, other, _ = loco_ray.metrics(rows).leaderboard()
    assert base["score"] - other["score"] == pytest.approx(np.log(3), abs=0.02)


def test_pairs_need_not_name_the_only_relation():
    named = {"subject": "l", "object": "r"}
    rows = [{"l": a, "r": b, "label": label} for a, b, label in (("p", "q", 1), ("q", "r", 1), ("p", "r", 0))]
    assert len(loco_ray.check(ORDER, rows, columns=named).conflicts) == 1
    assert loco_ray.check(ORDER, [{"l": "p", "r": "q"}], columns=named).counts["facts"] == 1
    with pytest.raises(InputError, match="--columns value=NAME"):
        loco_ray.check(ORDER, [{"l": "p", "r": "q", "gold": 0}], columns=named)


def test_a_cycle_is_broken_at_a_lone_vote_and_not_at_a_large_majority():
    votes = {"AB": (99, 1), "BC": (98, 2), "CA": (1, 0), "CD": (3, 3)}
    rows = [
        {"model_a": first, "model_b": second, "winner": winner}
        for (first, second), counts in votes.items()
        for winner, count in zip(("model_a", "model_b"), counts, strict=True)
        for _ in range(count)
    ]
    answers = {each.subject + each.object: each.answer for each in loco_ray.correct(rows)}
    assert answers == {"AB": True, "BC": True, "CA": False, "CD": None}


def votes_of(*games):
    """Each game is the two names in the order shown, and a letter for each vote: a side, or t for a tie."""
    words = {"a": "model_a", "b": "model_b", "t": "tie"}
    return [{"model_a": a, "model_b": b, "winner": words[vote]} for (a, b), votes in games for vote in votes]


@pytest.mark.parametrize("rules", [None, PARTIAL])
def test_a_pairs_votes_count_together_whichever_was_shown_first(rules):
    rows = votes_of(("PQ", "t"), ("QP", "b"), ("RS", "a"), ("SR", "a"), ("TU", "a"), ("UT", "aaaaaaabbb"))
    corrected = {each.subject + each.object: each for each in loco_ray.correct(rows, rules)}
    answers = {pair: each.answer for pair, each in corrected.items()}
    assert answers == {"PQ": True, "QP": False, "RS": None, "SR": None, "TU": False, "UT": True}
    if not rules:
        assert corrected["UT"].posterior == pytest.approx(7.5 / 12)
        assert "both ways round" in corrected["TU"].reason


def test_a_fact_settles_an_even_pair_that_was_shown_the_other_way_round():
    facts = [{"subject": "Q", "predicate": "better", "object": "P", "value": True}]
    assert [each.answer for each in loco_ray.correct(votes_of(("PQ", "t")), facts=facts)] == [False]


def test_the_ranking_weighs_votes_as_the_corrector_did():
    corrected = loco_ray.correct(votes_of(("PQ", "aaa"), ("QR", "aa"), ("RP", "a"), ("RS", "a" * 30), ("QS", "ab" * 9)))
    assert [row["subject"] for row in corrected.ranking()] == list("PQRS")


def test_the_order_of_the_rows_does_not_choose_where_a_cycle_is_broken():
    rows = votes_of(*((pair, "a") for pair in ("PQ", "QR", "RS", "ST", "TU", "UP")))
    found = {
        frozenset((each.subject, each.answer) for each in loco_ray.correct(rows[turn:] + rows[:turn]))
        for turn in range(len(rows))
    }
    assert [sum(not answer for _, answer in each) for each in found] == [1]
