"""A is taller than B is the same as B is shorter than A."""

import re
from collections.abc import Iterator
from dataclasses import replace

from loco_ray.corpus.symmetry.converses import Converses
from loco_ray.corpus.symmetry.grammar.clauses import Clause
from loco_ray.corpus.symmetry.grammar.inflection import verb_lemma
from loco_ray.corpus.symmetry.grammar.phrases import TIMES, Kind, NounPhrase, read_noun_phrase
from loco_ray.corpus.symmetry.grammar.predicates import Predicate
from loco_ray.corpus.symmetry.grammar.sentence import Sentence
from loco_ray.corpus.symmetry.grammar.words import spell

_DEGREE = re.compile(
    r"(?:much|far|slightly|a little|a bit|no|\w+ (?:years?|inches|inch|cm|kg|pounds?|meters?)) (?=.+ than$)"
)
_SCALES = {"more": "less", "less": "more", "at least as": "at most as", "at most as": "at least as"}
_SCALE = re.compile(r"(more|less)( [a-z]+ than)|(at least as|at most as)( [a-z]+ as)")
# Verbs that both sides of a comparison do: "Anna runs faster than Ben".
_COMPARED = frozenset("arrive die finish rank run score swim walk".split())
_ADVERBIAL = frozenset({"faster than", "slower than", "higher than", "lower than", "earlier than", "later than"})
_ORDER = frozenset({"before", "after"})


def relational_inversion(sentence: Sentence) -> Iterator[str | None]:
    for clause in sentence.free_clauses():
        predicate = clause.said.only
        if not predicate or clause.subject.kind is not Kind.DEFINITE:
            continue
        for cut in range(len(predicate.words)):
            other = read_noun_phrase(predicate.words[cut:])
            if other.kind is not Kind.DEFINITE:
                continue
            if text := _invert(clause, predicate, spell(predicate.words[:cut]), other, sentence.converses):
                yield sentence.with_clause(clause, text)
                break


def _invert(clause: Clause, predicate: Predicate, relation: str, other: NounPhrase, converses: Converses) -> str | None:
    """A negation stays where it is: "not taller than" inverts to "not shorter than", never to "taller than"."""
    subject = clause.subject
    of_people = subject.is_short_name and other.is_short_name
    inverted: Predicate | None = None
    if predicate.verb == "be" and (converse := _converse(relation, converses, of_people)):
        # "The dog is after the cat" is a chase.
        pursuit = relation in _ORDER and not predicate.past and not of_people
        inverted = None if pursuit else _as_predicate(converse, predicate)
    elif not predicate.auxiliary and (
        stated := replace(predicate, rest=relation, negated=False, past=False).say(False)
    ):
        if converse := converses.table.get(stated):
            inverted = _as_predicate(converse, predicate)
        elif predicate.verb in _COMPARED and relation in _ADVERBIAL | _ORDER and _are_peers(predicate, other):
            inverted = replace(predicate, rest=converses.table[relation])
    elif relation in ("born before", "born after") and of_people and _are_peers(predicate, other):
        inverted = replace(predicate, rest="born after" if relation.endswith("before") else "born before")
    if not inverted:
        return None
    # "A parent of" fits one person only.
    if inverted.rest.startswith(("a ", "an ", "the ")) and (subject.plural or other.plural):
        return None
    said = inverted.say(other.plural)
    return f"{other.text} {said} {subject.text}" if said else None


def _are_peers(predicate: Predicate, other: NounPhrase) -> bool:
    """Not so in "arrived before the war", nor in "did not arrive before Ben", which leaves open whether she came."""
    return other.words[0].key != "the" and other.words[-1].key not in TIMES and not predicate.negated


def _converse(relation: str, converses: Converses, of_people: bool) -> str | None:
    if relation in converses.table:
        return converses.table[relation] if of_people or relation not in converses.of_people_only else None
    if degree := _DEGREE.match(relation):
        converse = _converse(relation[degree.end() :], converses, of_people)
        return degree.group() + converse if converse and converse.endswith(" than") else None
    if scale := _SCALE.fullmatch(relation):
        direction, rest = filter(None, scale.groups())
        return _SCALES[direction] + rest
    return None


def _as_predicate(phrase: str, source: Predicate) -> Predicate:
    """A phrase of the table follows "is", unless it begins with a verb as "belongs to" does."""
    first, _, rest = phrase.partition(" ")
    if first.endswith("s") and (verb := verb_lemma(first, "VBZ")):
        return replace(source, verb=verb, auxiliary=False, rest=rest)
    return replace(source, verb="be", auxiliary=True, rest=phrase)
