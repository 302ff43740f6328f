from collections import Counter
from dataclasses import replace

import pytest

from loco_ray.data.questions.rewording import Rewording
from loco_ray.english.negation import contradictory
from loco_ray.english.symmetry import Rewrite, require_rules
from loco_ray.errors import InputError
from tests.problems.making import problem

REWRITES = {
    "P.": [Rewrite("double_negation", "P1."), Rewrite("double_negation", "P2."), Rewrite("active_passive", "P3.")],
    "Q.": [Rewrite("double_negation", "Q1.")],
    "C.": [Rewrite("double_negation", "C1.")],
}


def reworded(problems, most=1, **how):
    return [each for problem in problems for each in Rewording(REWRITES, **how).in_turn(problem, most)]


def rewrites_in(questions):
    return [wording for question in questions for wording in question.wordings[1:]]


def wordings(questions):
    return sorted((each.rule, " ".join(each.sentences)) for each in rewrites_in(questions))


def test_all_the_pairs_that_there_are_and_no_duplicate():
    assert wordings(reworded([problem("P.", "Q.")], most=99)) == [
        ("active_passive", "P3. Q. C."),
        ("double_negation", "P. Q. C1."),
        ("double_negation", "P. Q1. C."),
        ("double_negation", "P1. Q. C."),
        ("double_negation", "P2. Q. C."),
        ("structural", "Q. P. C."),
    ]


@pytest.mark.parametrize("per_problem", [None, 3])
def test_each_rule_has_a_turn_before_any_has_two(per_problem):
    pairs = reworded([problem("P.", "Q.")], most=per_problem)
    assert sorted(pair.rule for pair in rewrites_in(pairs)) == ["active_passive", "double_negation", "structural"]


def test_a_rule_with_many_rewrites_is_drawn_no_more_often():
    counts = Counter(pair.rule for pair in rewrites_in(reworded(problem("P.", "Q.", f"R{n}.") for n in range(600))))
    assert counts.total() == 600
    assert all(160 < count < 240 for count in counts.values())


def test_several_sentences_are_rewritten_by_one_rule():
    original = problem("P.", "Q.")
    pairs = reworded([original], rules=["double_negation"], sentences=2, most=99)
    assert len(rewrites_in(pairs)) == 5
    assert {len(set(each.sentences) - set(original.original.sentences)) for each in rewrites_in(pairs)} == {2}


def test_pairs_depend_on_the_seed_and_not_on_company_or_id():
    problems = [problem("P.", "Q.", f"R{n}.") for n in range(20)]
    together = reworded(problems)
    assert wordings(together) == wordings(reworded([replace(p, id="new")])[0] for p in problems[::-1])
    assert reworded(problems, seed=1) != together


@pytest.mark.parametrize(
    ("second", "free"),
    [
        ("She is calm.", False),
        ("This makes Leo calm.", False),
        ("The others are calm.", False),
        ("If it is calm, then something is wrong.", False),
        ("If someone is calm then they are wise.", True),
        ("Every owl that hoots is calm.", True),
    ],
)
def test_a_premise_that_another_leans_on_stays_as_it_is(second, free):
    rules = {pair.rule for pair in rewrites_in(reworded([problem("P.", second, question="Z.")], most=None))}
    assert rules == ({"active_passive", "double_negation", "structural"} if free else set())


def test_a_passage_with_options_keeps_its_question_and_order():
    pairs = reworded([problem("Q.", "R.", label="y", options=("x", "y"))], most=99)
    assert wordings(pairs) == [("double_negation", "Q1. R. C.")]
    assert (pairs[0].wordings[1].options, pairs[0].answer) == (("x", "y"), "y")


def test_the_papers_form_gives_lone_sentences_the_problems_label():
    _, *pairs = reworded([problem("P.", "Q.", "P.", label="false")], form="sentence", most=99)
    expected = sorted((source, text) for source, found in REWRITES.items() for _, text in found)
    assert sorted((pair.original.text, pair.wordings[1].text) for pair in pairs) == expected
    assert {(side.context, pair.answer) for pair in pairs for side in pair.wordings} == {("", "false")}


def test_the_lone_sentences_of_a_passage_with_options_have_no_label():
    _, pair = reworded([problem("Q.", label="y", options=("x", "y"))], form="sentence", most=99)
    assert (wordings([pair]), pair.answer) == ([("double_negation", "Q1.")], "")


def test_all_sentences_that_a_rule_fits_can_be_rewritten_at_once():
    pairs = reworded([problem("Q.", "R.")], rules=["double_negation"], sentences="all", most=99)
    assert wordings(pairs) == [("double_negation", "Q1. R. C1.")]


@pytest.mark.parametrize("form", ["problem", "sentence"])
def test_an_even_sample_follows_how_many_rewrites_each_rule_has(form):
    many = [problem("P.", "Q.", f"Other {number}.") for number in range(400)]
    drawn = Counter(pair.rule for pair in rewrites_in(Rewording(REWRITES, form=form).sampled(many, 500)))
    assert drawn.total() == 500
    assert drawn["active_passive"] == pytest.approx(100, abs=25)  # One of each problem's five rewrites.
    assert len(set(rewrites_in(Rewording(REWRITES, form=form).sampled(many[:1], 500)))) == 5


def test_an_unknown_rule_is_refused():
    with pytest.raises(InputError, match="Did you mean 'structural'"):
        require_rules(["structral"])


def test_controls_are_made_only_of_decided_conclusions():
    problems = [problem("P.", question="Mia is calm.", label=label) for label in ("true", "unknown", "", "false")]
    problems += [problem("P.", question="Is Mia calm?"), problem("P.", question="Mia is calm. Leo is calm.")]
    assert [(each.original.rule, each.original.text, each.answer) for each in Rewording({}).controls(problems)] == [
        ("negated_conclusion", "Mia is not calm.", "false"),
        ("negated_conclusion", "Mia is not calm.", "true"),
    ]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("The owl chases the hen.", "The owl does not chase the hen."),
        ("The snowy owl does not catch the hen.", "The snowy owl catches the hen."),
        ("Mia did not eat the cake.", "Mia ate the cake."),
        ("Mia cannot swim.", "Mia can swim."),
        ("Mia is not an owl.", "Mia is an owl."),
        ("It is not true that the owl is red.", "The owl is red."),
        ("Mia is not tall or Leo is calm.", "It is not true that Mia is not tall or Leo is calm."),
        ("Mia did not see anyone.", "It is not true that Mia did not see anyone."),
        ("Some owls are not red.", "It is not true that some owls are not red."),
        ("Nobody is calm.", "It is not true that nobody is calm."),
        ("The owls cannot swim.", "It is not true that the owls cannot swim."),
        ("If Mia is calm, she is not wise.", "It is not true that if Mia is calm, she is not wise."),
    ],
)
def test_the_contradictory_is_plain_only_where_that_is_safe(engine, sentence, expected):
    assert contradictory(sentence, engine.rewrite([sentence])[0]) == expected
