"""A is taller than B is the same as B is shorter than A."""

import re
from collections.abc import Iterator
from dataclasses import replace

from loco_ray.english.symmetry.converses import Converses
from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.age import opposite_of_older
from loco_ray.english.symmetry.grammar.inflection import comparative, parts_of_speech, verb_lemma
from loco_ray.english.symmetry.grammar.phrases import TIMES, Kind, NounPhrase, is_nominal, read_noun_phrase
from loco_ray.english.symmetry.grammar.predicates import Predicate
from loco_ray.english.symmetry.grammar.sentence import Sentence
from loco_ray.english.symmetry.grammar.words import NAMES, spell

_DEGREE = re.compile(
    r"(?:much|far|slightly|a little|a bit|no|\w+ (?:years?|inches|inch|cm|kg|pounds?|meters?)) (?=.+ than$)"
)
_SCALES = {"more": "less", "less": "more", "at least as": "at most as", "at most as": "at least as"}
_SCALE = re.compile(r"(more|less)( [a-z]+ than)|(at least as|at most as)( [a-z]+ as)")
# Verbs that both sides of a comparison do: "Anna runs faster than Ben".
_COMPARED = word_set("arrive die finish rank run score swim walk")
_ADVERBIAL = frozenset({"faster than", "slower than", "higher than", "lower than", "earlier than", "later than"})
_COUNTED = word_set("earn have own score sell win")
_BIRTH_ORDER = {"born before": "born after", "born after": "born before"}
_ORDER = frozenset({"before", "after"})


def relational_inversion(sentence: Sentence) -> Iterator[str | None]:
    for clause in sentence.free_clauses():
        predicate, subject = clause.said.only, clause.subject
        if not predicate or subject.kind not in (Kind.DEFINITE, Kind.NUMBER):
            continue
        for cut in range(len(predicate.words)):
            other = read_noun_phrase(predicate.words[cut:])
            if other.kind is not subject.kind:
                continue
            relation = replace(predicate, rest=spell(predicate.words[:cut]), words=predicate.words[:cut])
            if text := _invert(subject, relation, other, sentence.converses):
                yield sentence.with_clause(clause, text)
                break


def _invert(subject: NounPhrase, relation: Predicate, other: NounPhrase, converses: Converses) -> str | None:
    if relation.verb == "be":
        inverted = _after_copula(relation, converses, subject.is_short_name and other.is_short_name)
    else:
        inverted = _after_verb(relation, other, converses)
    if inverted and inverted.rest.endswith("younger than") and "older than" not in converses.own:
        opposite = opposite_of_older(subject, other)
        inverted = replace(inverted, rest=inverted.rest.replace("younger", opposite)) if opposite else None
    # "A parent of" fits one person only.
    if not inverted or (inverted.rest.startswith(("a ", "an ", "the ")) and (subject.plural or other.plural)):
        return None
    said = inverted.say(other.plural)
    return f"{other.text} {said} {subject.text}" if said else None


def _after_copula(relation: Predicate, converses: Converses, of_people: bool) -> Predicate | None:
    """A negation stays where it is: "not taller than" inverts to "not shorter than", never to "taller than"."""
    if converse := _converse(relation.rest, converses, of_people):
        # "The dog is after the cat" is a chase.
        return None if relation.rest in _ORDER and not of_people else _as_predicate(converse, relation)
    if of_people and relation.rest in _BIRTH_ORDER:
        return replace(relation, rest=_BIRTH_ORDER[relation.rest])
    # "As tall as" means "at least as tall as", so its denial is a strict comparison.
    equative = re.fullmatch(r"as ([a-z]+) as", relation.rest)
    if equative and relation.negated and (greater := comparative(equative[1])):
        return replace(relation, negated=False, rest=f"{greater} than")
    return None


def _after_verb(relation: Predicate, other: NounPhrase, converses: Converses) -> Predicate | None:
    if relation.auxiliary:
        return None
    if converse := converses.table.get(replace(relation, negated=False, past=False).say(False) or ""):
        return _as_predicate(converse, relation)
    # Both must be doers, which "the war" in "arrived before the war" is not.
    if other.words[-1].tag not in NAMES or other.words[-1].key in TIMES:
        return None
    # "Did not arrive before Ben" leaves open whether she came at all.
    if relation.verb in _COMPARED and relation.rest in _ADVERBIAL | _ORDER and not relation.negated:
        is_event = relation.rest in _ORDER and not other.is_short_name
        return None if is_event else replace(relation, rest=converses.table[relation.rest])
    counted = relation.words[1:-1]
    if (
        relation.verb in _COUNTED
        and is_nominal(counted)
        and counted[-1].tag == "NNS"
        and relation.words[-1].key == "than"
    ):
        opposite = {"more": "fewer", "fewer": "more"}.get(relation.words[0].key)
        return replace(relation, rest=f"{opposite} {spell(counted)} than") if opposite else None
    return None


def _converse(relation: str, converses: Converses, of_people: bool) -> str | None:
    if relation in converses.table:
        return converses.table[relation] if of_people or relation not in converses.of_people_only else None
    if degree := _DEGREE.match(relation):
        converse = _converse(relation[degree.end() :], converses, of_people)
        return degree.group() + converse if converse and converse.endswith(" than") else None
    if scale := _SCALE.fullmatch(relation):
        direction, rest = filter(None, scale.groups())
        return _SCALES[direction] + rest if "ADJ" in parts_of_speech(rest.split()[0]) else None
    return None


def _as_predicate(phrase: str, source: Predicate) -> Predicate:
    """A phrase of the table follows "is", unless it begins with a verb as "belongs to" does."""
    first, _, rest = phrase.partition(" ")
    if first.endswith("s") and (verb := verb_lemma(first, "VBZ")):
        return replace(source, verb=verb, auxiliary=False, rest=rest)
    return replace(source, verb="be", auxiliary=True, rest=phrase)
