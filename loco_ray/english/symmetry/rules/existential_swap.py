"""All X are Y is the same as there is no X that is not Y, and likewise for "some" and "no"."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from loco_ray.english.symmetry.grammar.clauses import VerbPhrase, read_verb_phrase, say_parts
from loco_ray.english.symmetry.grammar.conditionals import Conditional
from loco_ray.english.symmetry.grammar.phrases import ANAPHORS
from loco_ray.english.symmetry.grammar.predicates import Predicate
from loco_ray.english.symmetry.grammar.quantified import Quantified, read_class
from loco_ray.english.symmetry.grammar.sentence import Sentence
from loco_ray.english.symmetry.grammar.words import Words, after, has, positions, spell


def existential_swap(sentence: Sentence) -> Iterator[str | None]:
    if sentence.conditional:
        yield _of_conditional(sentence.conditional)
    elif sentence.quantified:
        yield from _of_quantified(sentence.quantified)
    else:
        yield _of_there_is_no(sentence.words)


def _of_quantified(quantified: Quantified) -> Iterator[str | None]:
    said = quantified.said
    if (
        not said.parts
        or quantified.has_unclear_negation
        or any(part.past or part.verb == "will" for part in said.parts)
    ):
        return
    denied = _denied(said)
    if quantified.quantifier == "all" and denied:
        yield _there_is_no(quantified, denied)
    elif quantified.quantifier == "no" and all(part.is_plain for part in said.parts):
        yield _there_is_no(quantified, said)
    elif quantified.quantifier == "not all" and denied and quantified.plural:
        yield _with_determiner("some", quantified, denied)
    elif quantified.quantifier == "some" and said.only and denied:
        if said.only.negated:
            yield _with_determiner("not all", quantified, denied)
        elif claim := _with_determiner("no", quantified, said):
            yield f"it is not the case that {claim}"


def _denied(said: VerbPhrase) -> VerbPhrase | None:
    """None for a conjunction, whose denial would put "or" where its reach is unclear."""
    parts = [part.denied() for part in said.parts]
    if not parts or not all(parts) or said.either or (len(parts) > 1 and said.connective == "and"):
        return None
    return VerbPhrase((), tuple(part for part in parts if part))


def _with_determiner(determiner: str, quantified: Quantified, said: VerbPhrase) -> str | None:
    text = said.say(quantified.plural)
    return f"{determiner} {spell(quantified.nominal + quantified.modifier)} {text}" if text else None


def _there_is_no(quantified: Quantified, said: VerbPhrase) -> str | None:
    """In the singular where that is safe, or else in the number that the source has."""
    relative = quantified.relative
    if relative and ("or" in (relative.connective, said.connective) or not all(p.is_plain for p in relative.parts)):
        return None
    if relative and any(has(part.words, {"that", "who", "which", "to"}) for part in relative.parts):
        return None
    one, said_of_one = quantified.one, quantified.of_one(said)
    relative_of_one = relative and quantified.of_one(relative)
    if one and said_of_one and (relative_of_one or not quantified.modifier):
        nominal, plural, said, relative = one, False, said_of_one, relative_of_one
    else:
        nominal, plural = spell(quantified.nominal + (() if relative else quantified.modifier)), quantified.plural
    text = _both(relative.parts + said.parts, plural) if relative else said.say(plural)
    head = {"thing": "nothing", "person": "no one"}.get(nominal, f"no {nominal}")
    return f"there {'are' if plural else 'is'} {head} {quantified.relative_pronoun} {text}" if text else None


def _both(parts: tuple[Predicate, ...], plural: bool) -> str | None:
    # In "do not bark and bite", the negation may cover both verbs.
    pairs = itertools.pairwise(parts)
    governs = any(
        (left.negated or left.verb == "can") and not (right.negated or right.auxiliary) for left, right in pairs
    )
    return None if plural and governs else say_parts(parts, "and", plural)


def _of_conditional(conditional: Conditional) -> str | None:
    if not (universal := conditional.as_universal()):
        return None
    topic, parts, conclusion = universal
    denied = _denied(conclusion.said)
    if not parts or not denied or not all(part.is_plain and not has(part.words, {"that", "who"}) for part in parts):
        return None
    nothing = "nothing that" if topic.text.endswith("thing") else "no one who"
    text = say_parts(parts + denied.parts, "and", False)
    return f"there is {nothing} {text}" if text else None


def _of_there_is_no(words: Words) -> str | None:
    plural = after(words, "there are no") is not None
    rest = after(words, "there are no" if plural else "there is no")
    cuts = positions(rest or (), {"that", "who", "which"})
    if not rest or len(cuts) != 1 or has(rest, ANAPHORS):
        return None
    said = read_verb_phrase(rest[cuts[0] + 1 :])
    quantified = read_class("no", plural, rest[: cuts[0]], said)
    if not quantified or quantified.modifier or not said.only or not said.only.is_plain:
        return None
    determiner = "no" if not said.only.negated else "all" if plural else "every"
    return _with_determiner(determiner, quantified, VerbPhrase((), (replace(said.only, negated=False),)))
