"""Pairs of problems that must get the same answer, and controls that must not."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from loco_ray.english.negation import contradictory
from loco_ray.english.sentences import leans_on_context, split_sentences
from loco_ray.english.symmetry import RULES, Rewrite
from loco_ray.errors import InputError, suggest
from loco_ray.problems.problem import Problem

NEGATED_CONCLUSION = "negated_conclusion"
LONE_SENTENCE = "lone_sentence"
"""In a table of predictions, a sentence that is asked alone. Its rewrite is the next row."""
_OPPOSITES = {"true": "false", "false": "true"}
_REORDER = -1  # In place of a sentence's position: the order of the premises.
_PATIENCE = 30  # Repeats in a row, after which a rule is taken to have nothing new to give.

Rewrites = Mapping[str, Sequence[Rewrite]]
Form = Literal["problem", "sentence"]
HowMany = int | Literal["all"]


@dataclass(frozen=True)
class Pair:
    original: Problem
    rewritten: Problem
    rule: str


def sentences_of(problem: Problem) -> list[str]:
    return [*problem.premises, problem.question]


def require_rules(rules: Iterable[str]) -> None:
    for rule in rules:
        if rule not in RULES:
            known = ", ".join(RULES)
            raise InputError(f"There is no rewrite rule {rule!r}.{suggest(rule, RULES)} The rules are {known}.")


def make_pairs(
    problems: Iterable[Problem],
    rewrites: Rewrites,
    *,
    rules: Sequence[str] = RULES,
    per_problem: int | None = 1,
    sentences: HowMany = 1,
    form: Form = "problem",
    seed: int = 0,
) -> list[Pair]:
    """Up to `per_problem` distinct pairs of each problem, from its rules in turn; with None, one for each rule.

    A "problem" pair is the whole problem with up to `sentences` of its sentences rewritten by one rule. A "sentence"
    pair is a lone sentence and its rewrite, under the whole problem's label, as in the CCT paper's Algorithm 1.
    """
    require_rules(rules)
    if (sentences != "all" and sentences < 1) or (per_problem is not None and per_problem < 0):
        raise InputError("a pair needs at least one sentence rewritten, and a problem cannot have fewer than 0 pairs.")
    pairs: list[Pair] = []
    for problem in problems:
        sources = _sources(problem, rewrites, rules, sentences, form, seed)
        if per_problem is None:
            pairs += _in_turn(islice(sources[rule], 1) for rule in RULES if rule in sources)
        else:
            pairs += islice(_in_turn(sources.values()), per_problem)
    return pairs


def sample_pairs(
    problems: Sequence[Problem],
    rewrites: Rewrites,
    size: int,
    *,
    rules: Sequence[str] = RULES,
    sentences: HowMany = 1,
    form: Form = "problem",
    seed: int = 0,
) -> list[Pair]:
    """As the CCT paper samples: every rewrite of every sentence is as likely, so the most prolific rule leads."""
    require_rules(rules)
    corpus = [
        (number, rule)
        for number, problem in enumerate(problems)
        for place in _places(problem, form)
        for rule, _ in rewrites.get(sentences_of(problem)[place], ())
        if rule in rules
    ]
    drawn = Counter(random.Random(seed).sample(corpus, min(size, len(corpus))))
    pairs: list[Pair] = []
    for (number, rule), count in sorted(drawn.items()):
        pairs += islice(_sources(problems[number], rewrites, [rule], sentences, form, seed)[rule], count)
    return pairs


def make_controls(problems: Iterable[Problem], rewrites: Rewrites) -> list[Pair]:
    """Each problem that is labelled true or false, with its conclusion negated and so the other label."""
    controls = []
    for problem in problems:
        if problem.label in _OPPOSITES and len(split_sentences(problem.question)) == 1 and problem.question[-1] != "?":
            question = contradictory(problem.question, rewrites.get(problem.question, ()))
            control = replace(problem, question=question, label=_OPPOSITES[problem.label])
            controls.append(Pair(problem, control, NEGATED_CONCLUSION))
    return controls


def _sources(
    problem: Problem, rewrites: Rewrites, rules: Sequence[str], sentences: HowMany, form: Form, seed: int
) -> dict[str, Iterator[Pair]]:
    """Each rule's distinct pairs. The rules are in a random order."""
    # Seeded by what the problem says, so that neither its place nor its company matters.
    key = repr((seed, problem.premises, problem.question, problem.options))
    places = _places(problem, form)
    sources = {}
    for rule in [rule for rule in random.Random(key).sample(RULES, len(RULES)) if rule in rules]:
        texts = _texts_by_place(problem, places, rewrites, rule)
        if form == "sentence":
            sources[rule] = _lone_sentences(problem, texts, rule, key + rule)
        else:
            sources[rule] = _whole_problems(problem, texts, rule, sentences, key + rule)
    return sources


def _places(problem: Problem, form: str) -> list[int]:
    """Which sentences may be rewritten. A rewrite can move the subject, which a pronoun in the next may rely on."""
    texts = sentences_of(problem)
    if form == "sentence":
        return list(range(len(problem.premises if problem.options else texts)))
    places = [place for place, following in enumerate(texts[1:]) if not leans_on_context(following)]
    return places if problem.options else [*places, len(problem.premises)]


def _texts_by_place(problem: Problem, places: list[int], rewrites: Rewrites, rule: str) -> dict[int, list[str]]:
    sources = sentences_of(problem)
    found = {place: [text for by, text in rewrites.get(sources[place], ()) if by == rule] for place in places}
    return {place: texts for place, texts in found.items() if texts}


def _can_reorder(problem: Problem) -> bool:
    """A passage with options sets its scene first, and so is left in order."""
    return (
        len(set(problem.premises)) > 1 and not problem.options and not any(map(leans_on_context, sentences_of(problem)))
    )


def _whole_problems(
    problem: Problem, texts: dict[int, list[str]], rule: str, most: HowMany, seed: str
) -> Iterator[Pair]:
    places = [*texts, _REORDER] if rule == "structural" and _can_reorder(problem) else list(texts)
    if not places:
        return
    rng, seen, repeats = random.Random(seed), {problem}, 0
    while repeats < _PATIENCE:
        chosen = places if most == "all" else rng.sample(places, min(most, len(places)))
        *premises, question = (
            rng.choice(texts[place]) if place in chosen else text for place, text in enumerate(sentences_of(problem))
        )
        if _REORDER in chosen:
            before = list(premises)
            while premises == before and len(set(before)) > 1:
                rng.shuffle(premises)
        rewritten = replace(problem, premises=tuple(premises), question=question)
        repeats = repeats + 1 if rewritten in seen else 0
        if not repeats:
            seen.add(rewritten)
            yield Pair(problem, rewritten, rule)


def _lone_sentences(problem: Problem, texts: dict[int, list[str]], rule: str, seed: str) -> Iterator[Pair]:
    sources = sentences_of(problem)
    # An option's index says nothing of a sentence.
    alone = replace(problem, premises=(), options=(), label=None if problem.options else problem.label)
    wordings = [(sources[place], text) for place in texts for text in texts[place]]
    for source, text in random.Random(seed).sample(wordings, len(wordings)):
        yield Pair(replace(alone, question=source), replace(alone, question=text), rule)


def _in_turn(sources: Iterable[Iterator[Pair]]) -> Iterator[Pair]:
    """One new pair from each source, round after round, until all run dry."""
    waiting, seen = list(sources), set()
    while waiting:
        source = waiting.pop(0)
        if pair := next((pair for pair in source if (pair.original, pair.rewritten) not in seen), None):
            seen.add((pair.original, pair.rewritten))
            waiting.append(source)
            yield pair
