"""Every rewrite of ProofWriter dev, checked by an independent reading and a SAT solver."""

import json
import re
from pathlib import Path

import pytest

from tests.symmetry.fragment import Unreadable, equivalent, read

DEV = Path(__file__).resolve().parents[2].parent / "shared" / "data" / "proofwriter" / "dev.json"


@pytest.fixture(scope="module")
def rewritten(engine):
    if not DEV.is_file():
        pytest.skip("ProofWriter is not in ../shared/data")
    sentences = set()
    for problem in json.loads(DEV.read_text()):
        sentences.update(re.split(r"(?<=\.) ", problem["context"]))
        sentences.add(problem["question"].rpartition("? ")[2])
    return dict(zip(sorted(sentences), engine.rewrite(sorted(sentences)), strict=True))


def test_every_rewrite_is_equivalent_to_its_source(rewritten):
    assert all(rewritten.values())
    wrong = [
        (source, rewrite)
        for source, rewrites in rewritten.items()
        for rewrite in rewrites
        if not equivalent(read(source), read(rewrite.text))
    ]
    assert wrong == []


def test_rule_sentences_are_rewritten_by_more_than_double_negation(rewritten):
    rules = [rewrites for source, rewrites in rewritten.items() if re.search(r"^If | (things|people) ", source)]
    covered = [any(rewrite.rule != "double_negation" for rewrite in rewrites) for rewrites in rules]
    assert len(rules) > 1000
    assert sum(covered) >= 0.9 * len(rules)


@pytest.mark.parametrize(
    ("source", "mistake"),
    [
        ("If something is big then it likes the owl.", "If something likes the owl, then it is big."),
        ("If something is big then it likes the owl.", "If something is not big, then it does not like the owl."),
        ("If something is big then it likes the owl.", "If someone is big, then they like the owl."),
        (
            "If the owl is big and the owl is red then the hen is kind.",
            "If the hen is not kind, then the owl is not big and the owl is not red.",
        ),
        (
            "If something sees the owl then the hen is kind.",
            "If the hen is not kind, then the owl does not see the owl.",
        ),
        ("The owl sees the hen.", "The owl is seen by the hen."),
        ("The owl is big.", "It is not the case that the owl is big."),
        ("Every big thing sees the owl.", "There is no big thing that sees the owl."),
    ],
)
def test_the_check_catches_a_change_of_meaning(source, mistake):
    assert equivalent(read(source), read(source))
    assert not equivalent(read(source), read(mistake))


@pytest.mark.parametrize(
    "mistake",
    [
        "If someone is big, then they sees the owl.",
        "If it is not big, then something does not see the owl.",
        "If the hen is not kind, then something does not see the owl.",
        "The owl does not sees the hen.",
        "The hen is saw by the owl.",
    ],
)
def test_the_check_catches_bad_english(mistake):
    with pytest.raises(Unreadable):
        read(mistake)
