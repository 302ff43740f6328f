import math
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from pysat.examples.rc2 import RC2Stratified
from pysat.formula import WCNF

from loco_ray.config.correction import CorrectionConfig
from loco_ray.data.tables import Beliefs, probability_of
from loco_ray.inference.corrector import Resources
from loco_ray.inference.exact import ExactCorrector, with_answers
from loco_ray.inference.reasons import MAY_NOT_BE_BEST
from loco_ray.inference.solver import Solver
from loco_ray.io.files import read_json
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.compiler import Compiler, Failure
from loco_ray.records import Belief, Limits, RowId
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.keys import Keys
from tests.logic.truth_tables import is_true, models, names_in, random_tree, worlds
from tests.rules.rule_bases import birds, rule_base_of

NAMES, SUBJECTS = list("abcd"), ["Tom", "Ann"]


@pytest.fixture(scope="module")
def circuits(tmp_path_factory):
    with Compiler(Limits()) as compiler:
        yield CircuitCache(
            tmp_path_factory.mktemp("circuits"),
            compile_many=lambda shapes, _: [(s, compiler.compile(s)) for s in shapes],
        )


@pytest.fixture
def no_circuits(tmp_path):
    return CircuitCache(
        tmp_path, compile_many=lambda shapes, _: [(shape, Failure("it is too hard")) for shape in shapes]
    )


def exact(rule_base, circuits, **settings):
    return ExactCorrector(Resources(rule_base, circuits, CorrectionConfig(**settings)))


def logit(p):
    return {0: -math.log(1e16), 1: math.log(1e16)}.get(p) or math.log(p / (1 - p))


class BruteForce:
    """Every world of two subjects that the hard rules allow, with its log weight."""

    def __init__(self, rng):
        self.plain = rng.choice(["", "d"])
        self.keys = list(dict.fromkeys(self.key(subject, name) for subject in SUBJECTS for name in NAMES))
        self.rules = [("a", None), (("~", "a"), None)]
        while not models([tree for tree, weight in self.rules if weight is None], NAMES):
            self.rules = [
                (random_tree(rng, NAMES, 2), rng.choice([None, None, 0.5, 3])) for _ in range(rng.randint(1, 4))
            ]
        if self.plain:  # So that both subjects have a row in the proposition's block.
            self.rules.append((("|", ("~", "a"), *NAMES), None))

        def p():
            return rng.choice([0, 1, 0.5, 0.2, 0.8, rng.random(), rng.random()])

        asked = [key for key in self.keys if key[1] == "a" or rng.random() < 0.75]
        self.beliefs = [Belief(*key, p(), rng.choice([None, p()])) for key in asked]
        self.rule_base = rule_base_of(NAMES, self.rules, self.plain)
        self.weighted = [(world, self.weight(world)) for world in worlds(self.keys) if self.keeps(world, self.hard)]

    @property
    def hard(self):
        return [tree for tree, weight in self.rules if weight is None]

    def key(self, subject, name):
        return "" if name == self.plain else subject, name

    def views(self, world):
        return [{name: world[self.key(subject, name)] for name in NAMES} for subject in SUBJECTS]

    def keeps(self, world, trees):
        return all(is_true(tree, view) for view in self.views(world) for tree in trees)

    def weight(self, world):
        total = sum(
            logit(b.p) - logit(0.5 if b.p_negated is None else b.p_negated)
            for b in self.beliefs
            if world[b.subject, b.predicate]
        )
        for tree, weight in self.rules:
            # A rule about plain propositions alone is one rule, however many subjects there are.
            views = self.views(world)[: 1 if names_in(tree) == {self.plain} else None]
            total += (weight or 0) * sum(is_true(tree, view) for view in views)
        return total

    def best(self, answers):
        return max((w for world, w in self.weighted if answers.items() <= world.items()), default=-math.inf)

    def posterior(self, key):
        top = self.best({})
        shares = [(world[key], math.exp(weight - top)) for world, weight in self.weighted]
        return sum(share for true, share in shares if true) / sum(share for _, share in shares)


def answers_of(beliefs):
    return {(belief.subject, belief.predicate): belief.answer for belief in beliefs}


@pytest.fixture(scope="module")
def cases():
    return [BruteForce(random.Random(seed)) for seed in range(120)]


def test_answers_and_posteriors_equal_brute_force(cases, circuits, capsys):
    for case in cases:
        corrected = exact(case.rule_base, circuits)(case.beliefs)
        assert case.best(answers_of(corrected)) == pytest.approx(case.best({}), abs=1e-4)
        for belief in corrected:
            assert belief.posterior == pytest.approx(case.posterior((belief.subject, belief.predicate)), abs=1e-4)
            assert bool(belief.reason) == (belief.answer != (belief.p > 0.5))
    assert capsys.readouterr().err == ""


def test_the_maxsat_fallback_is_as_good(cases, no_circuits):
    for case in cases:
        corrected = exact(case.rule_base, no_circuits)(case.beliefs)
        assert case.best(answers_of(corrected)) == pytest.approx(case.best({}), abs=1e-4)


def taxonomy(size, branching=3):
    """Its names, its rules, and its worlds: no class at all, or one class with its ancestors."""
    names = [f"c{number}" for number in range(size)]
    rules = [("->", names[child], names[(child - 1) // branching]) for child in range(1, size)]
    rules += [("at_most_one", *names[first : first + branching]) for first in range(1, size, branching)]
    paths = [{"c0"}]
    for child in range(1, size):
        paths.append(paths[(child - 1) // branching] | {names[child]})
    return names, [(rule, None) for rule in rules], [set(), *paths]


def scattered_beliefs(rng, names, subjects):
    beliefs = []
    for subject in range(subjects):
        beliefs += [Belief(f"s{subject}", name, rng.random()) for name in rng.sample(names, rng.randint(1, 6))]
    rng.shuffle(beliefs)
    return beliefs


def test_a_few_beliefs_in_a_large_taxonomy_equal_brute_force(circuits):
    names, rules, allowed = taxonomy(1000)
    corrected = exact(rule_base_of(names, rules), circuits)(scattered_beliefs(random.Random(0), names, 100))
    for subject in {belief.subject for belief in corrected}:
        own = [belief for belief in corrected if belief.subject == subject]
        weights = np.array([math.prod(b.p if b.predicate in world else 1 - b.p for b in own) for world in allowed])
        for belief in own:
            is_in = np.array([belief.predicate in world for world in allowed])
            assert belief.answer == is_in[weights.argmax()]
            assert belief.posterior == pytest.approx(weights[is_in].sum() / weights.sum())
            assert belief.reason.startswith("Given") == (belief.answer != (belief.p > 0.5))


def test_reasons_do_not_depend_on_the_order_of_rows(circuits):
    rules = [(("->", "a", "b"), None), (("->", "b", "c"), None), (("->", "b", "d"), None)]
    assert reasons(circuits, rules, a=0.6, c=0.1, d=0.1) == reasons(circuits, rules, d=0.1, c=0.1, a=0.6) != {}


def decode(rule_base, circuits, log_odds):
    """For a subject in each row: its answers, and the log probability of them all together."""
    keys = Keys.of(RowId(f"s{row}", name) for row in range(len(log_odds)) for name in rule_base.predicates)
    solution = Solver(rule_base, circuits).solve(Beliefs.asked(keys, probability_of(log_odds.ravel())), 1, False)
    answers, log_shares = (each.reshape(log_odds.shape) for each in (solution.answers, solution.log_shares))
    return SimpleNamespace(answers=answers, log_probability=log_shares.sum(1))


def test_solving_without_reasons_equals_brute_force(circuits, no_circuits):
    rng = random.Random(1)
    for _ in range(40):
        case = BruteForce(rng)
        rule_base = rule_base_of(NAMES, case.rules)
        log_odds = np.array([[rng.gauss(0, 2) for _ in NAMES] for _ in range(600)])
        allowed = models(case.hard, NAMES)
        table = np.array([list(world.values()) for world in allowed])
        bonus = [sum((weight or 0) * is_true(tree, world) for tree, weight in case.rules) for world in allowed]
        weights = np.exp(log_odds @ table.T + bonus)
        decoded = decode(rule_base, circuits, log_odds)
        assert (decoded.answers == table[weights.argmax(1)]).all()
        assert np.exp(decoded.log_probability) == pytest.approx(weights.max(1) / weights.sum(1))
        searched = decode(rule_base, no_circuits, log_odds[:3])
        assert (searched.answers == decoded.answers[:3]).all()
        assert (searched.log_probability <= decoded.log_probability[:3] + 1e-9).all()


@pytest.mark.parametrize("cache", ["circuits", "no_circuits"])
def test_a_prepared_corrector_compiles_no_more_and_serves_threads(cache, request, monkeypatch):
    names, rules, _ = taxonomy(121)
    rule_base = rule_base_of([*names, "winter", "cold"], [*rules, (("->", "winter", "cold"), None)], ["winter"])
    requests = []
    for seed in range(60):
        beliefs = scattered_beliefs(random.Random(seed), names, 1)
        requests.append([*beliefs, Belief("s0", "cold", 0.4), Belief("", "winter", 0.9)])
    alone = exact(rule_base, request.getfixturevalue(cache))
    expected = [[(b.answer, b.posterior, bool(b.reason)) for b in alone(beliefs)] for beliefs in requests]
    shared = Solver(rule_base, request.getfixturevalue(cache))
    shared.prepare()
    monkeypatch.delattr(CircuitCache, "fetch")
    with ThreadPoolExecutor(6) as threads:
        results = list(
            threads.map(lambda table: with_answers(table, shared.solve(table, 1)), map(Beliefs.of, requests))
        )
    assert [[(b.answer, b.posterior, bool(b.reason)) for b in result] for result in results] == expected


def test_at_the_time_limit_the_answers_obey_the_rules_and_say_so(no_circuits, capsys, monkeypatch):
    monkeypatch.setattr("loco_ray.logic.deadline._REPORT_SECONDS", 0.1)
    rng = random.Random(0)
    names = [f"c{number}" for number in range(400)]
    rules = [("~", ("&", *rng.sample(names, 3))) for _ in range(2500)]
    corrector = exact(
        rule_base_of(names, [(rule, None) for rule in rules]), replace(no_circuits, limits=Limits(seconds=1))
    )
    corrected = corrector([Belief("Tom", name, rng.uniform(0.7, 0.8)) for name in names])
    answers = {belief.predicate: belief.answer for belief in corrected}
    assert all(is_true(rule, answers) for rule in rules)
    assert sum(answers.values()) > 100
    assert all(belief.answer or belief.reason.startswith(MAY_NOT_BE_BEST) for belief in corrected)
    notices = capsys.readouterr().err
    assert "time limit of 1 s" in notices
    assert notices.count("Searching for the best answers: ") > 1


def test_the_fallback_says_so_and_never_abstains(tmp_path, no_circuits, capsys):
    beliefs = [Belief("emu", "penguin", 0.7), Belief("emu", "animal", 0.2)]
    corrected = exact(birds(tmp_path), no_circuits, abstain_below=0.99)(beliefs)
    assert [(belief.answer, belief.posterior) for belief in corrected] == [(False, None)] * 2
    assert "'penguin -> bird' did not compile: it is too hard. MaxSAT corrects" in capsys.readouterr().err


def test_the_rules_in_a_reason_stand_in_the_way(cases, circuits):
    explained = 0
    for case in cases:
        corrected = exact(case.rule_base, circuits)(case.beliefs)
        answers = answers_of(corrected)
        for belief in corrected:
            undone = answers | {(belief.subject, belief.predicate): not belief.answer}
            if "equally probable" in belief.reason:
                assert case.best(undone) == pytest.approx(case.best({}), abs=1e-4)
            elif belief.reason.startswith("Given"):
                explained += 1
                named = [case.rules[int(name[1:])][0] for name in belief.reason.partition(": ")[2].split("; ")]
                # For some subject, the named rules can hold with the answers, and cannot once this one is undone.
                can_hold = [
                    [
                        bool(models(named, NAMES, {n: given[k] for n in NAMES if (k := case.key(s, n)) in given}))
                        for s in SUBJECTS
                    ]
                    for given in (answers, undone)
                ]
                assert sum(can_hold[1]) < sum(can_hold[0]) or not any(can_hold[1])
    assert explained > 100


def reasons(circuits, rules, **p):
    beliefs = [Belief("Tom", name, value) for name, value in p.items()]
    return {b.predicate: b.reason for b in exact(rule_base_of(NAMES, rules), circuits)(beliefs) if b.reason}


def test_a_reason_follows_a_chain_through_free_predicates(circuits):
    expected = {"a": "Given the other answers, the model's cannot hold together with: r0; r1"}
    for weight in (None, 9):
        rules = [(("->", "a", "b"), None), (("->", "b", "c"), weight), (("->", "a", "d"), None)]
        assert reasons(circuits, rules, a=0.6, c=0.1) == expected


def test_a_soft_rule_that_is_broken_either_way_is_no_reason(circuits):
    rules = [(("->", "a", "b"), None), (("&", "a", "c"), 0.1)]
    assert reasons(circuits, rules, a=0.6, b=0.1, c=0.1) == {
        "a": "Given the other answers, the model's would break: r0"
    }


def test_a_soft_rule_wins_only_where_its_weight_passes_the_log_odds(circuits):
    assert not reasons(circuits, [(("->", "a", "b"), math.log(4) - 0.01)], a=0.99, b=0.2)
    assert list(reasons(circuits, [(("->", "a", "b"), math.log(4) + 0.01)], a=0.99, b=0.2)) == ["b"]


def test_even_evidence_changes_no_answer(circuits):
    rule_base = rule_base_of(NAMES, [(("->", "a", "b"), None), (("->", "b", "c"), None)])
    for p in (0.5, 0.9):
        corrected = exact(rule_base, circuits)([Belief("Tom", name, p, p) for name in NAMES])
        assert [(belief.answer, belief.reason) for belief in corrected] == [(p > 0.5, "")] * 4


def test_free_predicates_lower_the_posterior_but_keep_the_answer(circuits):
    rule_base = rule_base_of(NAMES, [(("->", "a", name), None) for name in "bcd"])
    (belief,) = exact(rule_base, circuits)([Belief("Tom", "a", 0.8)])
    assert (belief.answer, belief.posterior) == (True, pytest.approx(0.8 / (0.8 + 0.2 * 8)))


def test_abstention_follows_the_posterior_of_the_answer(circuits):
    beliefs = [Belief("Tom", "a", 0.8), Belief("Tom", "b", 0.4), Belief("Tom", "c", 0.1), Belief("Tom", "d", 0.6)]
    corrected = exact(rule_base_of(NAMES, [(("->", "a", "b"), None)]), circuits, abstain_below=0.7)(beliefs)
    # The three worlds of a and b weigh 0.32, 0.08 and 0.12.
    assert [belief.posterior for belief in corrected] == pytest.approx([0.32 / 0.52, 0.40 / 0.52, 0.1, 0.6])
    assert [belief.answer for belief in corrected] == [None, True, False, None]
    assert [belief.abstained for belief in corrected] == [True, False, False, True]
    assert corrected[0].reason == "The best answer, true, has a probability of only 0.615."


def test_beliefbank_reaches_rc2s_optimum(data_dir, circuits):
    path, rng = data_dir / "beliefbank" / "constraints_v2.json", random.Random(0)
    links = [link for link in read_json(path)["links"] if link["direction"] == "forward"]
    names = sorted({link[end] for link in links for end in ("source", "target")})
    numbers = {name: number for number, name in enumerate(names, 1)}
    clauses = [[-numbers[k["source"]], numbers[k["target"]] * (1 if k["weight"] == "yes_yes" else -1)] for k in links]
    odds = {subject: {name: rng.choice([-1, 1]) * rng.randint(1, 50) for name in names} for subject in SUBJECTS}
    beliefs = [Belief(s, name, 1 / (1 + math.exp(-z / 10))) for s, own in odds.items() for name, z in own.items()]
    answers = answers_of(exact(read_rules(path), circuits)(beliefs))
    for subject, own in odds.items():
        problem = WCNF()
        problem.extend(clauses)
        for name, z in own.items():
            problem.append([numbers[name] if z > 0 else -numbers[name]], weight=abs(z))
        with RC2Stratified(problem, exhaust=True, minz=True) as solver:
            solver.compute()
            assert sum(abs(z) for name, z in own.items() if answers[subject, name] != (z > 0)) == solver.cost
        chosen = {number if answers[subject, name] else -number for name, number in numbers.items()}
        assert all(chosen.intersection(clause) for clause in clauses)


@pytest.mark.parametrize(("weight", "odds"), [(1, 3 / 9), (0.5, 3 / 3), (0, 3)])
def test_the_negated_sentence_counts_by_its_weight(circuits, weight, odds):
    belief = Belief("Tom", "a", 0.75, 0.9)
    (corrected,) = exact(rule_base_of("a", []), circuits, negation_weight=weight)([belief])
    assert (corrected.posterior, corrected.p_negated) == (pytest.approx(odds / (1 + odds), abs=1e-5), 0.9)


@pytest.mark.parametrize(("truth", "weight"), [(True, 0.25), (False, 1)])
def test_validation_lowers_that_weight_for_a_model_that_misreads_negations(circuits, truth, weight):
    corrector = exact(rule_base_of("a", []), circuits)
    corrector.tune([Belief(name, "a", 0.7, 0.9) for name in SUBJECTS], {name: {"a": truth} for name in SUBJECTS})
    assert corrector.settings["negation_weight"] == weight
