"""Packs of originals and their rewrites, for the objectives that teach a model to treat them alike."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence

from loco_ray.data.questions.question import Question, Wording
from loco_ray.english.symmetry import Rewrite
from loco_ray.records import HEAD_OBJECTIVES, INVARIANCE_OBJECTIVES, Pack
from loco_ray.scorers.claims import claim_texts
from loco_ray.training.packs.packing import Row, make_pack

EQUIVALENCE = "v0 <-> v1"
PROBLEM_OBJECTIVES = (*HEAD_OBJECTIVES, "answers")
"""Those that need problems. `agree` and `equiv` work on problems and on a rule base's sentences alike."""

_ANSWER_SHAPES = {"true": "v0 & ~v1", "false": "~v0 & v1", "unknown": "~v0 & ~v1"}


def problem_packs(problems: Sequence[Question], objectives: Collection[str], size: int, seed: int) -> Iterator[Pack]:
    """Every arm gets the same examples in the same packs. A problem that has no rewrite is paired with itself."""
    examples = [(problem, rewritten) for problem in problems for rewritten in problem.wordings[1:]]
    paired = {problem.id for problem, _ in examples}
    examples += [(each, each.original) for each in problems if each.id not in paired and not each.original.rule]
    rows = [list(_problem_rows(problem, rewritten, objectives)) for problem, rewritten in examples]
    return _packs([example for example in rows if example], size, seed)


def sentence_pairs(
    sentences: Sequence[str], rewrites: Mapping[str, Sequence[Rewrite]], rules: Collection[str], seed: int
) -> list[tuple[str, Rewrite]]:
    """One rewrite of each sentence that has any, drawn evenly among the rules that apply to it."""
    pairs = []
    for sentence in sentences:
        rng = random.Random(f"{seed} {sentence}")
        if usable := sorted({rewrite.rule for rewrite in rewrites[sentence]}.intersection(rules)):
            rule = rng.choice(usable)
            pairs.append((sentence, rng.choice([rewrite for rewrite in rewrites[sentence] if rewrite.rule == rule])))
    return pairs


def equivalence_packs(
    pairs: Sequence[tuple[str, Rewrite]], objectives: Collection[str], size: int, seed: int
) -> Iterator[Pack]:
    examples = [
        [Row(objective, EQUIVALENCE, (sentence, rewrite.text), objective) for objective in objectives]
        for sentence, rewrite in pairs
    ]
    return _packs(examples, size, seed)


def _problem_rows(problem: Question, rewritten: Wording, objectives: Collection[str]) -> Iterator[Row]:
    has_head = any(objective in HEAD_OBJECTIVES for objective in objectives)
    own, other = (claim_texts(each.asking, has_head) for each in (problem.original, rewritten))
    for objective in objectives:
        if objective in INVARIANCE_OBJECTIVES and rewritten.rule:
            yield from (Row(objective, EQUIVALENCE, pair, objective) for pair in zip(own, other, strict=True))
        elif problem.answer and objective in HEAD_OBJECTIVES:
            yield Row(objective, problem.answer, own if objective == "vanilla" else own + other, objective)
        elif problem.answer and objective == "answers":
            yield Row(objective, _ANSWER_SHAPES[problem.answer], own, objective)


def _packs(examples: list[list[Row]], size: int, seed: int) -> Iterator[Pack]:
    shuffled = random.Random(seed).sample(examples, len(examples))
    for start in range(0, len(shuffled), size):
        yield make_pack([row for example in shuffled[start : start + size] for row in example])
