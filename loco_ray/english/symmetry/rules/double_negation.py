"""P is the same as not not P."""

from collections.abc import Iterator
from dataclasses import replace

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.clauses import Clause, read_compound
from loco_ray.english.symmetry.grammar.phrases import Kind
from loco_ray.english.symmetry.grammar.sentence import Sentence
from loco_ray.english.symmetry.grammar.words import after, has, spell

_DENIALS = ("it is not the case that", "it is not true that", "it is false that")
_OPPOSITES = {"true": "false", "false": "true"}
_TRUTH_BEARERS = word_set("assertion claim conclusion hypothesis premise proposition sentence statement")


def double_negation(sentence: Sentence) -> Iterator[str | None]:
    inner = next(filter(None, (after(sentence.words, denial) for denial in _DENIALS)), None)
    if inner:
        twice_denied = next(filter(None, (after(inner, denial) for denial in _DENIALS)), None)
        compound = read_compound(twice_denied or inner)
        if compound and len(compound.clauses) == 1 and not has(inner, {"if", "unless", "any", "ever"}):
            predicate = compound.clauses[0].said.only
            if twice_denied:
                yield spell(twice_denied)
            elif predicate and predicate.negated:
                yield _denial(compound.clauses[0])
        return
    clause = sentence.clause
    if clause and clause.said.only and not clause.said.only.negated and (denial := _denial(clause)):
        yield f"it is not the case that {denial}"
    yield f"it is not the case that it is false that {spell(sentence.words)}"


def _denial(clause: Clause) -> str | None:
    """Only of one named thing: "dogs do not bark" says more than that "dogs bark" is false."""
    subject, predicate = clause.subject, clause.said.only
    if not predicate or subject.kind is not Kind.DEFINITE or subject.plural:
        return None
    if subject.words[-1].key in _TRUTH_BEARERS and predicate.rest in _OPPOSITES and not predicate.negated:
        denied = replace(predicate, rest=_OPPOSITES[predicate.rest])
    elif plain := predicate.denied():
        denied = plain
    else:
        return None
    said = denied.say(subject.plural)
    return f"{subject.text} {said}" if said else None
