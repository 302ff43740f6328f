"""Packs of originals and their rewrites, for the objectives that teach a model to treat them alike."""

import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from loco_ray.english.symmetry import Rewrite
from loco_ray.problems.pairs import Pair
from loco_ray.problems.problem import Problem
from loco_ray.records import HEAD_OBJECTIVES, INVARIANCE_OBJECTIVES, Pack
from loco_ray.training.packs.packing import Row, make_pack

EQUIVALENCE = "v0 <-> v1"
PROBLEM_OBJECTIVES = (*HEAD_OBJECTIVES, "answers")
"""Those that need problems. `agree` and `equiv` work on problems and on a rule base's sentences alike."""

_ANSWER_SHAPES = {"true": "v0 & ~v1", "false": "~v0 & v1", "unknown": "~v0 & ~v1"}


def classifier_texts(problem: Problem) -> list[str]:
    """One text for a conclusion, or one for each option. The last line is what is to be judged."""
    return [f"{' '.join(problem.premises)}\n{claim}" for claim in _claims(problem)]


def answer_statements(problem: Problem) -> list[str]:
    """With no head, a claim is two statements: that it follows, and that it is ruled out. Unknown is neither."""
    premises = "".join(f"{premise} " for premise in problem.premises)
    return [
        f"{premises}Claim: {claim} The claim {verdict}."
        for claim in _claims(problem)
        for verdict in ("follows", "is ruled out")
    ]


def problem_packs(
    problems: Sequence[Problem], pairs: Sequence[Pair], objectives: Collection[str], size: int, seed: int
) -> Iterator[Pack]:
    """Every arm gets the same examples in the same packs. A problem that is in no pair is paired with itself."""
    paired = {pair.original.id for pair in pairs}
    examples = [(pair.original, pair.rewritten) for pair in pairs] + [(p, p) for p in problems if p.id not in paired]
    rows = [list(_problem_rows(original, rewritten, objectives)) for original, rewritten in examples]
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


def texts_of(uses_head: bool) -> Callable[[Problem], list[str]]:
    return classifier_texts if uses_head else answer_statements


def _claims(problem: Problem) -> list[str]:
    claims = [f"{problem.question} {option}" for option in problem.options] or [problem.question]
    return [" ".join(claim.split()) for claim in claims]


def _problem_rows(original: Problem, rewritten: Problem, objectives: Collection[str]) -> Iterator[Row]:
    texts = texts_of(any(objective in HEAD_OBJECTIVES for objective in objectives))
    for objective in objectives:
        if objective in INVARIANCE_OBJECTIVES:
            if original != rewritten:
                for pair in zip(texts(original), texts(rewritten), strict=True):
                    yield Row(objective, EQUIVALENCE, pair, objective)
        elif original.label and objective in HEAD_OBJECTIVES:
            sides = [original] if objective == "vanilla" else [original, rewritten]
            yield Row(objective, original.label, [classifier_texts(side)[0] for side in sides], objective)
        elif original.label and objective == "answers":
            yield Row(objective, _ANSWER_SHAPES[original.label], answer_statements(original), objective)


def _packs(examples: list[list[Row]], size: int, seed: int) -> Iterator[Pack]:
    shuffled = random.Random(seed).sample(examples, len(examples))
    for start in range(0, len(shuffled), size):
        yield make_pack([row for example in shuffled[start : start + size] for row in example])
