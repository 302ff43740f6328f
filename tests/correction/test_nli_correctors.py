import math
import random
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations, product

import numpy as np
import pytest

from loco_ray import InputError
from loco_ray.config.correction import CorrectionConfig
from loco_ray.inference import find_corrector
from loco_ray.inference.claims import CachedJudge
from loco_ray.inference.corrector import Resources
from loco_ray.inference.flip import between_answers, scores
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.maxsat import best_values
from loco_ray.records import Belief, Limits
from loco_ray.rules.rulebase import Predicate
from tests.rules.rule_bases import rule_base_of

RULE_BASE = rule_base_of("abcdef", [])
# (entailment, contradiction) by premise and hypothesis. All other pairs are neutral.
RELATIONS = {("a", "b"): (0.8, 0), ("a", "c"): (0, 0.9), ("b", "c"): (0.1, 0.7), ("c", "a"): (0, 0.6)}


class TableJudge:
    def __init__(self, relations):
        self.relations, self.asked = relations, []

    def __call__(self, pairs):
        self.asked += pairs
        return np.array([self.relations.get((p.split()[-1], h.split()[-1]), (0, 0)) for p, h in pairs]).reshape(-1, 2)


def beliefs_of(**p):
    return [Belief("Tom", name, value) for name, value in p.items()]


def corrector_of(method, rule_base, judge, config):
    return find_corrector(method)(Resources(rule_base, CircuitCache(None), config, lambda: judge))


def correct_by_nli(method, beliefs, rule_base, judge, config):
    return corrector_of(method, rule_base, judge, config)(beliefs)


def tune(method, beliefs, facts, rule_base, judge, config):
    corrector = corrector_of(method, rule_base, judge, config)
    corrector.tune(beliefs, facts)
    return corrector.config


def correct(method, beliefs, relations, **config):
    return correct_by_nli(method, beliefs, RULE_BASE, TableJudge(relations), CorrectionConfig(**config))


def answers(beliefs):
    return [belief.answer for belief in beliefs]


# With confidences 0.9, 0.8 and 0.6, the evidence is: against a 0.36; for b 0.72; for c 0.08, against c 0.81 and 0.56.
@pytest.mark.parametrize(
    ("kind", "support"),
    [
        ("max", [(1 - 0.36) / 2, (1 + 0.72) / 2, (1 + 0.08 - 0.81) / 2]),
        ("average", [(1 - 0.36 / 2) / 2, (1 + 0.72 / 2) / 2, (1 + 0.08 / 2 - 1.37 / 2) / 2]),
        ("weighted", [(1 - 0.36 / 1.4) / 2, (1 + 0.72 / 1.5) / 2, (1 + 0.08 / 1.7 - 1.37 / 1.7) / 2]),
    ],
)
def test_the_three_scores_of_a_worked_case(kind, support):
    confidence = np.array([0.9, 0.8, 0.6])
    relations = np.array([[RELATIONS.get((premise, hypothesis), (0, 0)) for hypothesis in "abc"] for premise in "abc"])
    assert scores(confidence, relations, kind, 0.75) == pytest.approx(0.75 * np.array(support) + 0.25 * confidence)


# c is lowest: 0.422 * 0.135 + 0.578 * 0.6; 0.519 * 0.1775 + 0.481 * 0.6; 0.832 * 0.1206 + 0.168 * 0.6.
@pytest.mark.parametrize(
    ("kind", "verdict"),
    [("max", "0.404, was under 0.573"), ("average", "0.381, was under 0.543"), ("weighted", "0.201, was under 0.367")],
)
def test_flip_with_the_posters_settings(kind, verdict):
    corrected = correct("flip", beliefs_of(a=0.9, b=0.8, c=0.6), RELATIONS, flip={"score": kind})
    assert answers(corrected) == [True, True, False]
    assert [belief.reason for belief in corrected] == ["", "", f"Its score, {verdict}. Most at odds with yes to: Tom a"]


@pytest.mark.parametrize(("entails", "contradicts"), [(1, 0), (0, 1)])
def test_relations_between_answers_are_what_the_affirmative_relation_implies(entails, contradicts):
    affirmative = np.zeros((2, 2, 2))
    affirmative[0, 1], affirmative[1, 0] = (entails, contradicts), (0, contradicts)
    worlds = [(a, b) for a, b in product((False, True), repeat=2) if not (a and b != bool(entails))]
    for said in product((False, True), repeat=2):
        relations = between_answers(affirmative, np.array(said))
        for premise, hypothesis in permutations(range(2)):
            holds = [world[hypothesis] == said[hypothesis] for world in worlds if world[premise] == said[premise]]
            assert relations[premise, hypothesis].tolist() == [all(holds), not any(holds)]


def test_a_no_gives_way_to_a_surer_yes_that_entails_its_sentence():
    assert answers(correct("flip", beliefs_of(a=0.9, b=0.4), {("a", "b"): (1, 0)})) == [True, True]


@pytest.mark.parametrize("kind", ["average", "weighted"])
def test_unrelated_noes_do_not_drown_a_contradiction(kind):
    beliefs, clash = beliefs_of(a=0.9, b=0.6, c=0.1, d=0.1, e=0.1, f=0.1), {("a", "b"): (0, 0.9), ("b", "a"): (0, 0.9)}
    corrected = correct("flip", beliefs, clash, flip={"score": kind, "max_flips": 1})
    assert corrected[:2] == correct("flip", beliefs[:2], clash, flip={"score": kind, "max_flips": 1})
    assert answers(corrected) == [True, False, False, False, False, False]


def test_no_answer_flips_twice_and_flips_are_bounded():
    beliefs = beliefs_of(a=0.9, b=0.6, c=0.7)
    assert answers(correct("flip", beliefs, {}, flip={"min_score": 1, "max_flips": 20})) == [False] * 3
    assert answers(correct("flip", beliefs, {}, flip={"min_score": 1, "max_flips": 1})) == [True, False, True]


@pytest.mark.parametrize("method", ["flip", "maxsat"])
def test_the_negated_sentence_has_no_say(method):
    beliefs = [Belief("Tom", "a", 0.51), Belief("Ann", "a", 0.6, 0.9), Belief("Sue", "a", 0.5, 0.1)]
    corrected = correct(method, beliefs, {}, flip={"score": "max"})
    assert [(belief.answer, belief.reason) for belief in corrected] == [(True, ""), (True, ""), (False, "")]


def concords_worth(true, p, relations, beta, threshold):
    total = sum(beta * math.log(p[name] / (1 - p[name])) for name in p if true[name])
    for a, b in combinations(p, 2):
        directions = {(a, b): relations[a, b], (b, a): relations[b, a]}
        contradiction = min((c for _, c in directions.values() if c > 0.5), default=0)
        if contradiction > max(e for e, _ in directions.values()):
            if contradiction > threshold and not (true[a] and true[b]):
                total -= (1 - beta) * math.log(1 - contradiction)
            continue
        for (premise, hypothesis), (entailment, _) in directions.items():
            if entailment > threshold:
                kept = not true[premise] or true[hypothesis]
                total -= (1 - beta) * math.log(1 - entailment) * (kept + (true[premise] + true[hypothesis]) / 2)
    return total


def test_maxsat_equals_brute_force():
    rng, names, changed = random.Random(0), "abcde", 0
    for _ in range(80):
        p = {name: rng.choice([0.5, rng.random(), rng.random()]) for name in names}
        beta = rng.choice([0, 0.3, 0.753, 1])
        relations = {pair: rng.sample([0, rng.uniform(0.3, 0.9999)], 2) for pair in permutations(names, 2)}
        corrected = correct("maxsat", beliefs_of(**p), relations, maxsat={"beta": beta, "threshold": 0.8})
        worth = partial(concords_worth, p=p, relations=relations, beta=beta, threshold=0.8)
        everything = (dict(zip(names, values, strict=True)) for values in product((False, True), repeat=len(names)))
        assert worth({b.predicate: b.answer for b in corrected}) == pytest.approx(max(map(worth, everything)), abs=1e-4)
        is_changed = [belief.answer != (belief.p > 0.5) for belief in corrected]
        assert [bool(belief.reason) for belief in corrected] == is_changed
        changed += sum(is_changed)
    assert changed > 50


def known(name, truth):
    return Belief("Tom", name, float(truth), answer=truth, known=True)


def test_maxsat_equals_brute_force_over_the_answers_that_are_not_known():
    rng, names = random.Random(0), "abcde"
    for _ in range(40):
        facts = {name: rng.random() < 0.5 for name in rng.sample(names, rng.randint(1, 5))}
        p, beta = {name: 0.5 if name in facts else rng.random() for name in names}, rng.choice([0, 0.3, 0.753])
        relations = {pair: rng.sample([0, rng.uniform(0.3, 0.9999)], 2) for pair in permutations(names, 2)}
        beliefs = [known(name, facts[name]) if name in facts else Belief("Tom", name, p[name]) for name in names]
        corrected = correct("maxsat", beliefs, relations, maxsat={"beta": beta, "threshold": 0.8})
        worth = partial(concords_worth, p=p, relations=relations, beta=beta, threshold=0.8)
        worlds = (dict(zip(names, values, strict=True)) | facts for values in product((False, True), repeat=5))
        assert worth({b.predicate: b.answer for b in corrected}) == pytest.approx(max(map(worth, worlds)), abs=1e-4)
        assert {b.predicate: b.answer for b in corrected if b.known} == facts


@pytest.mark.parametrize("method", ["flip", "maxsat"])
def test_known_answers_stand_even_where_they_clash_and_count_against_the_others(method):
    clashes = dict.fromkeys(permutations("abc", 2), (0, 0.999))
    beliefs = [known("a", True), known("b", True), Belief("Tom", "c", 0.95)]
    corrected = correct(method, beliefs, clashes)
    assert (corrected[:2], corrected[2].answer) == (beliefs[:2], False)


def test_maxsat_answers_at_the_time_limit_and_says_so(capsys):
    rng = np.random.default_rng(0)
    excludes = rng.uniform(0.5, 1, (150, 150)) * (rng.random((150, 150)) < 0.1)
    values = best_values(rng.uniform(1, 2, 150), np.zeros_like(excludes), excludes, Limits(seconds=0.05))
    assert (values.shape, values.dtype) == ((150,), bool)
    assert "time limit of 0.05 s on a batch of 150 answers, so they may not be the best" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("b", "relation", "reason"), [(0.6, (0, 0.99), "contradicts: Tom a"), (0.4, (0.99, 0), "is entailed by: Tom a")]
)
def test_maxsat_names_the_sentence_that_decided(b, relation, reason):
    corrected = correct("maxsat", beliefs_of(a=0.9, b=b), {("a", "b"): relation})
    assert [belief.reason for belief in corrected] == ["", f"The sentence {reason}"]


@pytest.mark.parametrize(("config", "pairs"), [({}, 60), ({"batch": 4}, 24), ({"across_subjects": True}, 132)])
def test_answers_are_compared_within_their_batch(config, pairs):
    beliefs, judge = [Belief(subject, name, 0.9) for name in "abcdef" for subject in ("Tom", "Ann")], TableJudge({})
    corrected = correct_by_nli("maxsat", beliefs, RULE_BASE, judge, CorrectionConfig(**config))
    assert len(set(judge.asked)) == pairs
    assert [(b.subject, b.predicate) for b in corrected] == [(b.subject, b.predicate) for b in beliefs]


def test_the_order_of_the_rows_does_not_change_the_batches():
    beliefs, judges = beliefs_of(**dict.fromkeys("abcdef", 0.9)), [TableJudge({}), TableJudge({})]
    for rows, judge in zip([beliefs, beliefs[::-1]], judges, strict=True):
        correct_by_nli("maxsat", rows, RULE_BASE, judge, CorrectionConfig(batch=3))
    assert judges[0].asked == judges[1].asked


BEATS = Predicate("{x} beats {y}", "{x} does not beat {y}")
WITH_RELATION = replace(RULE_BASE, predicates=RULE_BASE.predicates | {"beats": BEATS})


def judge_of_contests(pairs):
    """Nobody beats the one who beats them."""
    return np.array([(0, 0.99 * (premise.split() == other.split()[::-1])) for premise, other in pairs]).reshape(-1, 2)


@pytest.mark.parametrize("method", ["flip", "maxsat"])
@pytest.mark.parametrize("batch", [2, 100])
def test_answers_about_a_relation_are_compared_within_their_group(method, batch):
    said = [("Ann", "Bo", "chess", 0.9), ("Bo", "Cy", "chess", 0.6), ("Bo", "Ann", "go", 0.6)]
    said += [("Bo", "Ann", "chess", 0.6), ("Cy", "Bo", "chess", 0.9)]
    beliefs = [Belief(subject, "beats", p, object=other, group=group) for subject, other, group, p in said]
    corrected = correct_by_nli(method, beliefs, WITH_RELATION, judge_of_contests, CorrectionConfig(batch=batch))
    assert answers(corrected) == [True, False, True, False, True]
    assert [belief.row for belief in corrected] == [belief.row for belief in beliefs]
    assert corrected[3].reason.endswith("Ann beats Bo")


@pytest.mark.parametrize("method", ["flip", "maxsat"])
def test_an_unused_relation_changes_nothing(method):
    beliefs = [Belief("Tom", "a", 0.9), Belief("Ann", "c", 0.6), Belief("Tom", "c", 0.6)]
    grouped = [replace(belief, group="pets") for belief in beliefs]  # Relations make the table's groups count.
    judge = TableJudge({("a", "c"): (0, 0.99), ("c", "a"): (0, 0.99)})
    plain = correct_by_nli(method, beliefs, RULE_BASE, judge, CorrectionConfig())
    related = correct_by_nli(method, grouped, WITH_RELATION, judge, CorrectionConfig())
    assert answers(plain) == [True, True, False]
    assert [replace(belief, group="") for belief in related] == plain


def test_without_rules_sentences_come_from_the_text_or_the_predicate():
    beliefs, judge = [Belief("emu", "IsA,bird", 0.9), Belief("emu", "flies", 0.1, text="An emu flies.")], TableJudge({})
    correct_by_nli("flip", beliefs, None, judge, CorrectionConfig())
    assert judge.asked[0] == ("An emu is a bird.", "An emu flies.")
    for belief in (Belief("emu", "flies", 0.1), Belief("", "IsA,bird", 0.1)):
        with pytest.raises(InputError, match="add a 'text' column"):
            correct_by_nli("flip", [belief], None, judge, CorrectionConfig())


@pytest.mark.parametrize("method", ["flip", "maxsat"])
def test_tuned_settings_are_kept_only_where_other_subjects_bear_them_out(method, capsys):
    beliefs = [Belief(name, *said) for name in ("Tom", "Ann") for said in {"a": 0.99, "b": 0.55, "c": 0.99}.items()]
    judge, given = TableJudge({("a", "b"): (0, 0.6)}), CorrectionConfig()
    b_is_false = {"a": True, "b": False, "c": True}
    tuned = tune(method, beliefs, {"Tom": b_is_false, "Ann": b_is_false}, RULE_BASE, judge, given)
    assert answers(correct_by_nli(method, beliefs, RULE_BASE, judge, given)) == [True, True, True] * 2
    assert answers(correct_by_nli(method, beliefs, RULE_BASE, judge, tuned)) == [True, False, True] * 2

    # On Tom alone the tuned settings are perfect, but nobody else shows that they hold.
    assert tune(method, beliefs, {"Tom": b_is_false}, RULE_BASE, judge, given) == given
    assert tune(method, beliefs, {"Tom": b_is_false, "Ann": {"a": True}}, RULE_BASE, judge, given) == given
    assert "keeps its given settings, which have an F1 of 0.857 on 2 validation" in capsys.readouterr().err
    with pytest.raises(InputError, match="nothing to tune on"):
        tune(method, beliefs, {"Sue": {"a": True}}, RULE_BASE, judge, given)


@pytest.mark.parametrize("method", ["flip", "maxsat"])
@pytest.mark.parametrize("check", ["vet", "tune"])
@pytest.mark.parametrize(
    ("b_is_true", "found"),
    [
        (True, {"f1_uncorrected": 1, "f1_corrected": 2 / 3, "withheld": True}),
        (False, {"f1_uncorrected": 2 / 3, "f1_corrected": 1, "withheld": False}),
    ],
)
def test_a_correction_that_is_worse_than_none_on_validation_is_withheld(method, check, b_is_true, found, capsys):
    judge = TableJudge({("a", "b"): (0, 0.99), ("b", "a"): (0, 0.99)})
    corrector = corrector_of(method, RULE_BASE, judge, CorrectionConfig())
    getattr(corrector, check)(beliefs_of(a=0.9, b=0.6), {"Tom": {"a": True, "b": b_is_true}})
    assert corrector.validation == pytest.approx({"subjects": 1, **found})
    assert ("worse than no correction on 1 validation subjects: F1 0.667" in capsys.readouterr().err) == b_is_true

    judge.asked.clear()
    others = [Belief("Ann", "a", 0.9), Belief("Ann", "b", 0.6)]
    assert answers(corrector(others)) == [True, b_is_true]
    assert bool(judge.asked) != b_is_true
    # The settings that a run's results name give the same answers.
    assert correct(method, others, judge.relations, **{method: corrector.settings}) == corrector(others)


def test_vetting_with_no_facts_leaves_the_correction_on():
    corrector = corrector_of("maxsat", RULE_BASE, TableJudge({}), CorrectionConfig())
    corrector.vet(beliefs_of(a=0.9), {})
    assert (corrector.validation, corrector.config) == (None, CorrectionConfig())


def test_the_cache_asks_once_for_each_pair_and_model_revision(tmp_path):
    model, pairs = TableJudge(RELATIONS), [("a", "b"), ("a", "c"), ("a", "b")]
    assert CachedJudge(model, tmp_path, "m", "1")(pairs).tolist() == [[0.8, 0], [0, 0.9], [0.8, 0]]
    assert CachedJudge(model, tmp_path, "m", "1")([("c", "a"), ("a", "c")]).tolist() == [[0, 0.6], [0, 0.9]]
    assert model.asked == [("a", "b"), ("a", "c"), ("c", "a")]
    CachedJudge(model, tmp_path, "m", "2")(pairs)
    assert len(model.asked) == 5


def test_an_unusable_cache_is_named(tmp_path):
    CachedJudge(TableJudge({}), tmp_path, "m", "1")([("a", "b")])
    (store,) = tmp_path.rglob("*.sqlite")
    store.write_bytes(b"damaged" * 100)
    for folder in (tmp_path, store):
        with pytest.raises(InputError, match=f"{store.name}: the NLI cache is unusable"):
            CachedJudge(TableJudge({}), folder, "m", "1")([("a", "b")])
