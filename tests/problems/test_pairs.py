from collections import Counter
from dataclasses import replace

import pytest

from loco_ray.english.negation import contradictory
from loco_ray.english.symmetry import Rewrite
from loco_ray.errors import InputError
from loco_ray.problems.pairs import make_controls, make_pairs, sample_pairs, sentences_of
from loco_ray.problems.problem import Problem

REWRITES = {
    "P.": [Rewrite("double_negation", "P1."), Rewrite("double_negation", "P2."), Rewrite("active_passive", "P3.")],
    "Q.": [Rewrite("double_negation", "Q1.")],
    "C.": [Rewrite("double_negation", "C1.")],
}


def problem(*premises, question="C.", label="true", options=()):
    return Problem("id", premises, question, label, "story", options)


def wordings(pairs):
    return sorted((pair.rule, " ".join(sentences_of(pair.rewritten))) for pair in pairs)


def test_all_the_pairs_that_there_are_and_no_duplicate():
    assert wordings(make_pairs([problem("P.", "Q.")], REWRITES, per_problem=99)) == [
        ("active_passive", "P3. Q. C."),
        ("double_negation", "P. Q. C1."),
        ("double_negation", "P. Q1. C."),
        ("double_negation", "P1. Q. C."),
        ("double_negation", "P2. Q. C."),
        ("structural", "Q. P. C."),
    ]


@pytest.mark.parametrize("per_problem", [None, 3])
def test_each_rule_has_a_turn_before_any_has_two(per_problem):
    pairs = make_pairs([problem("P.", "Q.")], REWRITES, per_problem=per_problem)
    assert sorted(pair.rule for pair in pairs) == ["active_passive", "double_negation", "structural"]


def test_a_rule_with_many_rewrites_is_drawn_no_more_often():
    counts = Counter(pair.rule for pair in make_pairs([problem("P.", "Q.", f"R{n}.") for n in range(600)], REWRITES))
    assert counts.total() == 600
    assert all(160 < count < 240 for count in counts.values())


def test_several_sentences_are_rewritten_by_one_rule():
    original = problem("P.", "Q.")
    pairs = make_pairs([original], REWRITES, rules=["double_negation"], sentences=2, per_problem=99)
    assert len(pairs) == 5
    assert {len(set(sentences_of(pair.rewritten)) - set(sentences_of(original))) for pair in pairs} == {2}


def test_pairs_depend_on_the_seed_and_not_on_company_or_id():
    problems = [problem("P.", "Q.", f"R{n}.") for n in range(20)]
    together = make_pairs(problems, REWRITES)
    assert wordings(together) == wordings(make_pairs([replace(p, id="new")], REWRITES)[0] for p in problems[::-1])
    assert make_pairs(problems, REWRITES, seed=1) != together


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
    rules = {pair.rule for pair in make_pairs([problem("P.", second, question="Z.")], REWRITES, per_problem=None)}
    assert rules == ({"active_passive", "double_negation", "structural"} if free else set())


def test_a_passage_with_options_keeps_its_question_and_order():
    pairs = make_pairs([problem("Q.", "R.", label="1", options=("x", "y"))], REWRITES, per_problem=99)
    assert wordings(pairs) == [("double_negation", "Q1. R. C.")]
    assert (pairs[0].rewritten.options, pairs[0].rewritten.label) == (("x", "y"), "1")


def test_the_papers_form_gives_lone_sentences_the_problems_label():
    pairs = make_pairs([problem("P.", "Q.", "P.", label="false")], REWRITES, form="sentence", per_problem=99)
    expected = sorted((source, text) for source, found in REWRITES.items() for _, text in found)
    assert sorted((pair.original.question, pair.rewritten.question) for pair in pairs) == expected
    assert {(side.premises, side.label) for pair in pairs for side in (pair.original, pair.rewritten)} == {
        ((), "false")
    }


def test_the_lone_sentences_of_a_passage_with_options_have_no_label():
    (pair,) = make_pairs([problem("Q.", label="1", options=("x", "y"))], REWRITES, form="sentence", per_problem=99)
    assert pair.rewritten == problem(question="Q1.", label=None)


def test_all_sentences_that_a_rule_fits_can_be_rewritten_at_once():
    pairs = make_pairs([problem("Q.", "R.")], REWRITES, rules=["double_negation"], sentences="all", per_problem=99)
    assert wordings(pairs) == [("double_negation", "Q1. R. C1.")]


@pytest.mark.parametrize("form", ["problem", "sentence"])
def test_an_even_sample_follows_how_many_rewrites_each_rule_has(form):
    many = [problem("P.", "Q.", f"Other {number}.") for number in range(400)]
    drawn = Counter(pair.rule for pair in sample_pairs(many, REWRITES, 500, form=form))
    assert drawn.total() == 500
    assert drawn["active_passive"] == pytest.approx(100, abs=25)  # One of each problem's five rewrites.
    assert len(set(sample_pairs(many[:1], REWRITES, 500, form=form))) == 5


def test_an_unknown_rule_is_refused():
    with pytest.raises(InputError, match="Did you mean 'structural'"):
        make_pairs([], {}, rules=["structral"])


def test_controls_are_made_only_of_decided_conclusions():
    problems = [problem("P.", question="Mia is calm.", label=label) for label in ("true", "unknown", None, "false")]
    problems += [problem("P.", question="Is Mia calm?"), problem("P.", question="Mia is calm. Leo is calm.")]
    assert [(pair.rule, pair.rewritten.question, pair.rewritten.label) for pair in make_controls(problems, {})] == [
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
