"""What jobs and predictions share: grounding, asking, decoding, the stored rule base and the fast paths."""

import math
import random

import numpy as np
import pytest
import torch

from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.inference.select import select
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.formula import Op, holds
from loco_ray.logic.parser import parse
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN
from loco_ray.records import Case
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase
from loco_ray.rules.stored import FILE_NAME, store_rules, stored_rules
from loco_ray.scorers.scored import as_beliefs
from tests.correction.test_exact import decode
from tests.jobs import trainer_for
from tests.logic.truth_tables import is_true, models, random_tree, text_of, worlds
from tests.table import TableScorer
from tests.tiny import SENTENCES


def rule_base_of(names, *rules):
    predicates = {name: Predicate(f"{{x}} is {name}.", f"{{x}} is not {name}.") for name in names}
    return RuleBase("rules", predicates, list(rules))


def hard(*texts):
    return [Rule(text, parse(text)) for text in texts]


@pytest.mark.parametrize(
    ("choice", "asked"),
    [({}, "abcd"), ({"unlabelled": 0}, "c"), ({"around": ["b"]}, "ab"), ({"around": ["d", "a", "b"]}, "dab")],
)
def test_what_is_asked_about_a_case(choice, asked):
    rule_base = rule_base_of("abcd", *hard("a -> b"))
    p = {"a": 0.1, "b": 0.5, "c": 0.75, "d": 0.9}
    scorer = TableScorer({"Tom": {name: math.log(each / (1 - each)) for name, each in p.items()}})
    beliefs = as_beliefs(rule_base, scorer.score(select(rule_base, [Case.about("Tom", {"c": True})], **choice)))
    assert [(b.text, b.p, b.p_negated) for b in beliefs] == [(f"Tom is {n}.", pytest.approx(p[n]), None) for n in asked]


@pytest.mark.parametrize("seed", range(4))
def test_decoding_matches_brute_force(seed):
    rng = random.Random(seed)
    names = list("fabcdeg")  # No rule mentions f or g.
    must = [random_tree(rng, list("abc"), depth=2) for _ in range(2)]
    while not models(must, list("abc")):
        must = [random_tree(rng, list("abc"), depth=2) for _ in range(2)]
    should = [(random_tree(rng, list(group), depth=2), rng.uniform(0.2, 3)) for group in ("abc", "de", "de")]
    soft = [Rule(f"soft {number}", parse(text_of(tree)), weight) for number, (tree, weight) in enumerate(should)]
    rule_base = rule_base_of(names, *hard(*map(text_of, must)), *soft)
    log_odds = np.random.default_rng(seed).normal(0, 2, (20, len(names)))

    allowed = [world for world in worlds(names) if all(is_true(tree, world) for tree in must)]
    table = np.array([[world[name] for name in names] for world in allowed], bool)
    kept = np.array([sum(weight for tree, weight in should if is_true(tree, world)) for world in allowed])
    weights = np.exp(log_odds @ table.T + kept)

    decoded = decode(rule_base, CircuitCache(default_cache_dir()), log_odds)
    assert decoded.answers.tolist() == table[weights.argmax(1)].tolist()
    assert np.exp(decoded.log_probability) == pytest.approx(weights.max(1) / weights.sum(1), rel=1e-6)


def test_with_no_evidence_decoding_says_no_wherever_the_rules_allow():
    decoded = decode(rule_base_of("abc", *hard("a", "b -> a")), CircuitCache(default_cache_dir()), np.zeros((1, 3)))
    assert decoded.answers.tolist() == [[True, False, False]]
    assert np.exp(decoded.log_probability) == pytest.approx([1 / 4], rel=1e-4)


def test_a_stored_rule_base_comes_back_whatever_its_names(tmp_path):
    names = ["IsA,a b", "x1", "x0", 'say "no" & ~(go)', "true", "größe\n🐧"]
    formulas = [
        Op("->", (names[0], Op("~", (names[1],)))),
        Op("exactly_one", tuple(names[1:5])),
        Op("<->", (Op("^", (names[5], names[2])), Op("at_most_one", (names[4], names[3], names[5])))),
        names[4],
    ]
    rules = [Rule(f"'{n}': #", formula, [None, 0.25][n % 2]) for n, formula in enumerate(formulas)]
    predicates = rule_base_of([*names, "unused"]).predicates
    before = RuleBase("rules", predicates, rules, {"rice": "some rice"})
    store_rules(tmp_path, before)
    after = stored_rules(tmp_path)
    assert list(after.predicates.items()) == list(predicates.items())
    assert after.wordings == before.wordings
    for old, new in zip(rules, after.rules, strict=True):
        assert (new.name, new.weight) == (old.name, old.weight)
        assert all(holds(new.formula, world) == holds(old.formula, world) for world in worlds(names))

    path = tmp_path / FILE_NAME
    path.write_text(path.read_text().replace('"slots"', '"lots"'))
    with pytest.raises(InputError, match="is damaged"):
        stored_rules(tmp_path)


def test_the_fast_paths_change_no_score_and_no_gradient(project, tiny_llama):
    scores, histories, weights = [], [], []
    for fast in (True, False):
        scorer = load_scorer(ModelConfig(name=tiny_llama, fast=fast))
        assert scorer.uses_tree == fast
        scores.append(scorer.score(SENTENCES, BUILT_IN["true-false"]).p)
        trainer, _ = trainer_for(project, f"model.fast={fast}", "train.max_steps=3")
        histories.append([record[key] for record in trainer.steps() for key in ("loss", "gradient_norm")])
        weights.append([value for value in trainer.task.model.parameters() if value.requires_grad])
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)
    assert histories[0] == pytest.approx(histories[1], rel=1e-4)
    torch.testing.assert_close(*weights, atol=2e-4, rtol=0)
