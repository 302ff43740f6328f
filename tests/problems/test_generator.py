from collections import Counter
from dataclasses import replace

import pytest

from loco_ray.english.symmetry import RULES
from loco_ray.problems.generator import generate_problems
from loco_ray.problems.pairs import make_controls, make_pairs
from tests.problems.reading import label_of, read
from tests.symmetry.fragment import equivalent


def test_problems_are_distinct_short_and_balanced(generated):
    assert len({(frozenset(p.premises), p.question) for p in generated}) == len({p.id for p in generated}) == 600
    assert Counter(p.label for p in generated) == {"true": 200, "false": 200, "unknown": 200}
    assert {len(p.premises) for p in generated} == {2, 3}
    assert max(len(" ".join([*p.premises, p.question]).split()) for p in generated) <= 30


def test_the_seed_decides(generated):
    assert generate_problems(30, seed=0) == generated[:30]
    assert [p.premises for p in generate_problems(30, seed=1)] != [p.premises for p in generated[:30]]


def test_labels_agree_with_an_independent_reading(generated):
    assert [label_of(problem) for problem in generated] == [problem.label for problem in generated]


@pytest.mark.parametrize(
    "view",
    [
        lambda problem: (" not " in problem.question, problem.question.split()[-1]),
        lambda problem: (len(problem.premises), "not " in " ".join(problem.premises).replace("No ", "not ")),
    ],
    ids=["question", "premises"],
)
def test_half_of_a_problem_does_not_give_its_label_away(view):
    problems = generate_problems(1800, seed=2)
    seen = Counter((view(problem), problem.label) for problem in problems[:900])
    guesses = [max(("true", "false", "unknown"), key=lambda label: seen[view(p), label]) for p in problems[900:]]
    assert sum(guess == problem.label for guess, problem in zip(guesses, problems[900:], strict=True)) < 0.4 * 900


def test_every_rewrite_is_equivalent_to_its_source(rewrites):
    assert all(rewrites.values())
    assert [(s, r) for s, found in rewrites.items() for r in found if not equivalent(read(s), read(r.text))] == []


@pytest.mark.parametrize(
    ("source", "mistake"),
    [
        ("Anna is not taller than Ben.", "Ben is taller than Anna."),
        ("Anna helped Ben.", "Anna was helped by Ben."),
        ("All calm people are happy.", "If someone is not calm, then they are not happy."),
        ("No calm people are happy.", "There is no calm person who is not happy."),
    ],
)
def test_the_reading_catches_a_change_of_meaning(source, mistake):
    assert not equivalent(read(source), read(mistake))


def test_every_rule_rewrites_premises_that_decide_the_label(generated, rewrites):
    decided, fired = [problem for problem in generated if problem.label != "unknown"], Counter()
    for problem in decided:
        without = {p: tuple(other for other in problem.premises if other != p) for p in problem.premises}
        needed = [p for p, rest in without.items() if label_of(replace(problem, premises=rest)) == "unknown"]
        fired.update({rewrite.rule for premise in needed for rewrite in rewrites[premise]})
    assert min(fired[rule] for rule in RULES) > 0.2 * len(decided)


def test_pairs_keep_the_label(generated, rewrites):
    pairs = make_pairs(generated[:90], rewrites, per_problem=None, sentences=2)
    assert {pair.rule for pair in pairs} == set(RULES)
    assert [label_of(pair.rewritten) for pair in pairs] == [pair.original.label for pair in pairs]


def test_controls_swap_the_label_in_the_generators_own_words(generated, rewrites):
    def form(question):
        return tuple(word for word in question[:-1].split() if word.islower())

    controls = [control.rewritten for control in make_controls(generated, rewrites)]
    assert len(controls) == 400
    assert [label_of(control) for control in controls] == [control.label for control in controls]
    assert {form(control.question) for control in controls} <= {form(problem.question) for problem in generated}
