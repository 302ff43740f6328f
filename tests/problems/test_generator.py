from collections import Counter

import pytest

from loco_ray.data.questions.generator import generate_problems
from loco_ray.data.questions.rewording import Rewording
from loco_ray.english.symmetry import RULES
from tests.problems.reading import label_of, read
from tests.symmetry.fragment import equivalent


def test_problems_are_distinct_short_and_balanced(generated):
    assert len({(p.story, p.original.text) for p in generated}) == len({p.id for p in generated}) == 600
    assert Counter(p.answer for p in generated) == {"true": 200, "false": 200, "unknown": 200}
    assert {len(p.original.context.splitlines()) for p in generated} == {2, 3}
    assert max(len(" ".join(p.original.sentences).split()) for p in generated) <= 30


def test_the_seed_decides(generated):
    assert generate_problems(30, seed=0) == generated[:30]
    assert [p.story for p in generate_problems(30, seed=1)] != [p.story for p in generated[:30]]


def test_labels_agree_with_an_independent_reading(generated):
    assert [label_of(problem.original.sentences) for problem in generated] == [problem.answer for problem in generated]


@pytest.mark.parametrize(
    "view",
    [
        lambda wording: (" not " in wording.text, wording.text.split()[-1]),
        lambda wording: (len(wording.sentences), "not " in wording.context.replace("No ", "not ")),
    ],
    ids=["question", "premises"],
)
def test_half_of_a_problem_does_not_give_its_label_away(view):
    problems = generate_problems(1800, seed=2)
    seen = Counter((view(problem.original), problem.answer) for problem in problems[:900])
    guesses = [
        max(("true", "false", "unknown"), key=lambda label: seen[view(p.original), label]) for p in problems[900:]
    ]
    assert sum(guess == problem.answer for guess, problem in zip(guesses, problems[900:], strict=True)) < 0.4 * 900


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
    decided, fired = [problem for problem in generated if problem.answer != "unknown"], Counter()
    for problem in decided:
        sentences = problem.original.sentences
        needed = [
            p
            for p in sentences[:-1]
            if label_of([other for other in sentences[:-1] if other != p] + sentences[-1:]) == "unknown"
        ]
        fired.update({rewrite.rule for premise in needed for rewrite in rewrites[premise]})
    assert min(fired[rule] for rule in RULES) > 0.2 * len(decided)


def test_pairs_keep_the_label(generated, rewrites):
    worded = [Rewording(rewrites, sentences=2).in_turn(problem)[0] for problem in generated[:90]]
    assert {each.rule for problem in worded for each in problem.wordings[1:]} == set(RULES)
    assert all(label_of(each.sentences) == problem.answer for problem in worded for each in problem.wordings)


def test_controls_swap_the_label_in_the_generators_own_words(generated, rewrites):
    def form(question):
        return tuple(word for word in question[:-1].split() if word.islower())

    controls = list(Rewording(rewrites).controls(generated))
    assert len(controls) == 400
    assert [label_of(control.original.sentences) for control in controls] == [control.answer for control in controls]
    assert {form(control.original.text) for control in controls} <= {
        form(problem.original.text) for problem in generated
    }
