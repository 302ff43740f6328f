"""Gives problems their other wordings, from the Symmetry Engine's rewrites of their sentences."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Literal

from loco_ray.data.questions.question import LONE_SENTENCE, NEGATED_CONCLUSION, Question, Wording
from loco_ray.english.negation import contradictory
from loco_ray.english.sentences import leans_on_context, split_sentences
from loco_ray.english.symmetry import RULES, Rewrite
from loco_ray.records import LABELS

_OPPOSITES = {"true": "false", "false": "true"}
_REORDER = -1  # In place of a sentence's position: the order of the premises.
_PATIENCE = 30  # Repeats in a row, after which a rule is taken to have nothing new to give.

Pair = tuple[Wording, Wording]
"""A wording and its rewrite."""


@dataclass(frozen=True)
class Rewording:
    """A wording is the whole problem, with up to `sentences` of its sentences rewritten by one rule.

    In the form "sentence", as in the CCT paper's Algorithm 1, the problem keeps its one wording. A lone sentence and
    its rewrite then make a question of their own, which follows the problem and has its answer.
    """

    rewrites: Mapping[str, Sequence[Rewrite]]
    rules: Sequence[str] = RULES
    sentences: int | Literal["all"] = 1
    form: Literal["problem", "sentence"] = "problem"
    seed: int = 0

    def in_turn(self, problem: Question, most: int | None = None) -> list[Question]:
        """The problem with up to `most` distinct rewrites, from its rules in turn; with None, one for each rule."""
        sources = self._sources(problem.original)
        if most is None:
            return self._with(problem, _in_turn(islice(sources[rule], 1) for rule in RULES if rule in sources))
        return self._with(problem, islice(_in_turn(sources.values()), most))

    def sampled(self, problems: Sequence[Question], size: int) -> list[Question]:
        """The problems with `size` rewrites in all. As in the CCT paper, each is as likely: a prolific rule leads."""
        corpus = [
            (number, rule)
            for number, problem in enumerate(problems)
            for sentence in self._rewritable(problem.original).values()
            for rule, _ in self.rewrites.get(sentence, ())
            if rule in self.rules
        ]
        drawn = Counter(random.Random(self.seed).sample(corpus, min(size, len(corpus))))
        questions = []
        for number, problem in enumerate(problems):
            sources = sorted(self._sources(problem.original).items())
            questions += self._with(problem, chain(*(islice(pairs, drawn[number, rule]) for rule, pairs in sources)))
        return questions

    def controls(self, problems: Iterable[Question]) -> Iterator[Question]:
        """Each problem that is true or false, with its conclusion negated and so the other answer."""
        for problem in problems:
            text, answer = problem.original.text, _OPPOSITES.get(problem.label(problem.answer) or "")
            if answer and len(split_sentences(text)) == 1 and text[-1] != "?":
                denial = contradictory(text, self.rewrites.get(text, ()))
                wording = problem.original._replace(text=denial, rule=NEGATED_CONCLUSION)
                yield replace(problem, wordings=(wording,), answer=answer)

    def _with(self, problem: Question, pairs: Iterable[Pair]) -> list[Question]:
        if self.form == "problem":
            return [replace(problem, wordings=(problem.original, *(rewritten for _, rewritten in pairs)))]
        answer = problem.answer if problem.original.asking.is_claim else ""  # An option says nothing of a sentence.
        return [problem, *(replace(problem, wordings=pair, answer=answer) for pair in pairs)]

    def _sources(self, original: Wording) -> dict[str, Iterator[Pair]]:
        """Each rule's distinct pairs. The rules are in a random order."""
        # Seeded by what the problem says, so that neither its place nor its company matters.
        options = () if original.asking.is_claim else original.options
        key = repr((self.seed, tuple(original.sentences[:-1]), original.text, options))
        rewritable, sources = self._rewritable(original), {}
        write = self._lone_sentences if self.form == "sentence" else self._whole_problems
        for rule in random.Random(key).sample(RULES, len(RULES)):
            if rule in self.rules:
                texts = {
                    place: own
                    for place, sentence in rewritable.items()
                    if (own := [text for by, text in self.rewrites.get(sentence, ()) if by == rule])
                }
                sources[rule] = write(original, texts, rule, key + rule)
        return sources

    def _rewritable(self, original: Wording) -> dict[int, str]:
        """Sentences by place. A rewrite can move the subject, which a pronoun in the next may rely on."""
        sentences = original.sentences
        found = {
            place: sentences[place]
            for place, following in enumerate(sentences[1:])
            if self.form == "sentence" or not leans_on_context(following)
        }
        return found | ({len(sentences) - 1: original.text} if original.asking.is_claim else {})

    def _whole_problems(self, original: Wording, texts: dict[int, list[str]], rule: str, seed: str) -> Iterator[Pair]:
        places = [*texts, _REORDER] if rule == "structural" and _can_reorder(original) else list(texts)
        if not places:
            return
        rng, seen, repeats = random.Random(seed), {original}, 0
        while repeats < _PATIENCE:
            chosen = places if self.sentences == "all" else rng.sample(places, min(self.sentences, len(places)))
            *premises, text = (
                rng.choice(texts[place]) if place in chosen else own for place, own in enumerate(original.sentences)
            )
            if _REORDER in chosen:
                before = list(premises)
                while premises == before and len(set(before)) > 1:
                    rng.shuffle(premises)
            rewritten = original._replace(text=text, context="\n".join(premises))
            repeats = repeats + 1 if rewritten in seen else 0
            if not repeats:
                seen.add(rewritten)
                yield original, rewritten._replace(rule=rule)

    def _lone_sentences(self, original: Wording, texts: dict[int, list[str]], rule: str, seed: str) -> Iterator[Pair]:
        pairs = [(original.sentences[place], text) for place in texts for text in texts[place]]
        for source, text in random.Random(seed).sample(pairs, len(pairs)):
            yield Wording(source, options=LABELS, rule=LONE_SENTENCE), Wording(text, options=LABELS, rule=rule)


def _can_reorder(original: Wording) -> bool:
    """A passage with options sets its scene first, and so is left in order."""
    sentences = original.sentences
    return len(set(sentences[:-1])) > 1 and original.asking.is_claim and not any(map(leans_on_context, sentences))


def _in_turn(sources: Iterable[Iterator[Pair]]) -> Iterator[Pair]:
    """One new pair from each source, round after round, until all run dry."""
    waiting, seen = list(sources), set()
    while waiting:
        source = waiting.pop(0)
        for original, rewritten in source:
            if (said := (original.text, rewritten.asking)) not in seen:
                seen.add(said)
                waiting.append(source)
                yield original, rewritten
                break
