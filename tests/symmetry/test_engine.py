import random
import subprocess
import sys

import pytest

from loco_ray.english.symmetry import RULES, Rewrite, SymmetryEngine
from loco_ray.errors import InputError
from tests.symmetry.test_rules import PRODUCED

SENTENCES = [source for pairs in PRODUCED.values() for source, _ in pairs]


def test_importing_loads_no_language_library():
    code = "import sys, loco_ray.english.symmetry; print(sorted({'spacy', 'lemminflect'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_only_the_chosen_rules_run():
    (rewrites,) = SymmetryEngine(["structural"]).rewrite(["All mice are animals."])
    assert rewrites == [Rewrite("structural", "If something is a mouse, then it is an animal.")]


def test_an_unknown_rule_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'contrapositive'"):
        SymmetryEngine(["contraposition"])


def test_results_do_not_depend_on_the_batch(engine):
    together = engine.rewrite(SENTENCES)
    assert together == [engine.rewrite([sentence])[0] for sentence in SENTENCES]
    assert together == engine.rewrite(SENTENCES[::-1])[::-1]
    assert {rewrite.rule for rewrites in together for rewrite in rewrites} == set(RULES)


@pytest.mark.parametrize(
    "text",
    ["", " \n", ".", "Anna", "Is Anna tall?", "Close the door.", "Anna is tall. Ben is not.", "\ud800 \0", "a " * 9999],
    ids=lambda text: ascii(text[:30]),
)
def test_what_is_not_one_statement_has_no_rewrites(engine, text):
    assert engine.rewrite([text]) == [[]]


def test_scrambled_sentences_give_new_and_distinct_rewrites_or_none(engine):
    chance = random.Random(0)
    vocabulary = [word for sentence in SENTENCES for word in sentence.replace(",", " ,").rstrip(".").split()]
    scrambled = []
    for sentence in SENTENCES * 10:
        words = sentence.rstrip(".").split()
        place = chance.randrange(len(words))
        words[place : place + chance.randrange(3)] = chance.sample(vocabulary, chance.randrange(3))
        scrambled.append(" ".join(words) + ".")
    for source, rewrites in zip(scrambled, engine.rewrite(scrambled), strict=True):
        texts = [source, *(rewrite.text for rewrite in rewrites)]
        assert len(set(texts)) == len(texts)
        assert not any("None" in text for text in texts)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Anna is the parent of Ben.", "Ben is the child of Anna."),
        ("Anna owns the farm.", "The farm belongs to Anna."),
        ("Anna does not own the farm.", "The farm does not belong to Anna."),
        ("The rope is shorter than the pole.", "The pole is longer than the rope."),
    ],
)
def test_converses_of_the_user_work_both_ways(left, right):
    converses = {"the parent of": "the child of", "owns": "belongs to", "longer than": "shorter than"}
    found = SymmetryEngine(["relational_inversion"], converses).rewrite([left, right])
    assert [[rewrite.text for rewrite in rewrites] for rewrites in found] == [[right], [left]]


def test_an_empty_converse_is_refused():
    with pytest.raises(InputError, match="needs two phrases"):
        SymmetryEngine(converses={"above": " "})
