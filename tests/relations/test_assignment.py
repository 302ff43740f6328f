"""`one_to_one` and `functional`, against the Hungarian method and a list of all matchings."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import logit

import loco_ray
from loco_ray import InputError
from loco_ray.inference import search
from loco_ray.logic.matchings import edge_probabilities
from tests.relations.conftest import wide


def under(*rules):
    return {"predicates": {"same": "{x} is {y}."}, "rules": list(rules)}


def candidates(size, each=4):
    rng = np.random.default_rng(0)
    p = np.zeros((size, size + 5))
    for row in p:
        row[rng.choice(len(row), each, replace=False)] = rng.uniform(0.3, 0.99, each).round(2)
    left, right = np.nonzero(p)
    return p, pd.DataFrame({"subject": [f"L{n}" for n in left], "object": [f"R{n}" for n in right], "same": p[p > 0]})


@pytest.mark.parametrize(
    "rules",
    [
        ["one_to_one(same)"],
        ["one_to_one(same)", "symmetric(same)"],
        ["functional(same)", "same(a, c) -> ~same(b, c)"],
        ["at_most_one(same(x, y), same(x, z)) & (~same(y, x) | ~same(z, x))"],
    ],
)
def test_one_match_each_is_the_best_assignment_however_it_is_spelt(rules, monkeypatch, capsys):
    monkeypatch.delattr(search, "solve_by_search")
    p, table = candidates(900)
    corrected = loco_ray.correct(table, under(*rules)).to_pandas()
    chosen, gains = corrected[corrected.answer == "true"], logit(p.clip(min=0.5))
    assert chosen.subject.is_unique and chosen.object.is_unique
    assert logit(chosen.p).sum() == pytest.approx(gains[linear_sum_assignment(gains, maximize=True)].sum())
    assert corrected.reason[(corrected.p > 0.5) & (corrected.answer == "false")].str.contains("would break").all()
    assert "warning" not in capsys.readouterr().err


def test_a_function_keeps_each_subjects_best_and_a_known_match():
    p, table = candidates(30)
    worst = table[table.subject == "L0"].nsmallest(1, "same").assign(same=True)
    corrected = loco_ray.correct(table, under("functional(same)"), facts=worst).to_pandas()
    chosen = corrected[corrected.answer == "true"]
    assert chosen.object.iloc[0] == worst.object.iloc[0]
    assert chosen.p.tolist()[1:] == [best for best in p.max(1)[1:] if best > 0.5]


def test_within_one_table_an_entity_is_in_one_pair_on_either_side():
    chain = wide("same", *((f"E{n}", f"E{n + 1}", 0.9 if n % 2 else 0.8) for n in range(30)))
    assert [b.answer for b in loco_ray.correct(chain, under("one_to_one(same)"))] == [False, True] * 15
    assert loco_ray.metrics(chain, under("one_to_one(same)"))["rules"]["violated"] == 29
    assert loco_ray.correct(chain, under("functional(same)")).changed == 0


def test_row_numbers_of_two_tables_are_not_taken_for_one_tables():
    def correct(*names):
        rows = [dict(zip((*names, "score"), row, strict=True)) for row in ((1, 2, 0.9), (2, 3, 0.8))]
        return loco_ray.correct(rows, under("one_to_one(same)"), columns={"subject": names[0], "object": names[1]})

    assert (correct("shop_id", "depot_id").changed, correct("subject", "object").changed) == (0, 1)
    with pytest.raises(InputError, match="two tables"):
        correct("left_id", "right_id")


def test_a_large_table_is_written_as_a_small_one_is(tmp_path, monkeypatch):
    table = candidates(20)[1].assign(note='=1, "or"\n2', count=3).replace({"L1": "-L 1"})
    table.loc[:2, "same"] = [1, 0, 0.25]
    corrected = loco_ray.correct(table, under("one_to_one(same)"))
    for suffix in ("csv", "tsv"):
        corrected.save(tmp_path / f"small.{suffix}")
    monkeypatch.setattr("loco_ray.data.belief_files._WORTH_ARROW_ROWS", 0)
    for suffix in ("csv", "tsv"):
        corrected.save(tmp_path / f"large.{suffix}")
        assert (tmp_path / f"large.{suffix}").read_bytes() == (tmp_path / f"small.{suffix}").read_bytes()


def test_the_chances_of_a_trees_edges_are_exact():
    left, right, gains = np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 2, 2]), np.array([1.0, 2, -1, 3, 0.5])
    worlds = [
        np.array(world)
        for world in product((0, 1), repeat=5)
        if all(left[a] != left[b] and right[a] != right[b] for a, b in combinations(np.flatnonzero(world), 2))
    ]
    expected = np.average(worlds, axis=0, weights=[np.exp(gains @ world) for world in worlds])
    assert edge_probabilities(left, right, gains) == pytest.approx(expected)
