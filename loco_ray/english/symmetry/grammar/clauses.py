"""Clauses, and their coordination by one of "and" and "or"."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from loco_ray.english.symmetry.grammar.inflection import parts_of_speech
from loco_ray.english.symmetry.grammar.phrases import Kind, NounPhrase, read_noun_phrase
from loco_ray.english.symmetry.grammar.predicates import (
    Predicate,
    is_adjective,
    is_indefinite,
    read_predicate,
    shown_number,
)
from loco_ray.english.symmetry.grammar.words import (
    FINITE,
    RELATIVES,
    Words,
    has,
    has_tag,
    keys,
    positions,
    spell,
    without_comma,
)

DUAL = {"and": "or", "or": "and"}
_CORRELATIVES = {"both": "and", "either": "or", "neither": "nor"}
# Pairs that name one property, not two.
_SET_PAIRS = {("black", "and", "white"), ("sweet", "and", "sour"), ("sick", "and", "tired"), ("nice", "and", "warm")}


@dataclass(frozen=True)
class VerbPhrase:
    """What is said of a subject. Where `parts` is empty, it can only be repeated as it was written."""

    words: Words
    parts: tuple[Predicate, ...] = ()
    connective: str = "and"
    either: bool = False  # "Either ... or" may or may not exclude both, so it is never taken apart.

    @property
    def only(self) -> Predicate | None:
        return self.parts[0] if len(self.parts) == 1 else None

    def say(self, plural: bool | None) -> str | None:
        shown = next((shown_number((word,)) for word in self.words if word.tag in FINITE), None)
        if self.words and shown in (plural, None):
            return spell(self.words)
        return say_parts(self.parts, self.connective, plural, self.either)


@dataclass(frozen=True)
class Clause:
    subject: NounPhrase
    said: VerbPhrase


@dataclass(frozen=True)
class Compound:
    words: Words
    clauses: tuple[Clause, ...]
    connective: str = "and"


def join(pieces: Iterable[str | None], connective: str) -> str | None:
    """None if there is no piece, or if any is missing."""
    listed = list(pieces)
    return f" {connective} ".join(piece for piece in listed if piece) if listed and all(listed) else None


def say_parts(parts: tuple[Predicate, ...], connective: str, plural: bool | None, either: bool = False) -> str | None:
    if parts and all(part.verb == "be" and part.past == parts[0].past and not part.negated for part in parts):
        rest = f" {connective} ".join(part.rest for part in parts)
        if all(part.is_adjective or part.noun for part in parts):
            return replace(parts[0], rest=f"either {rest}" if either else rest).say(plural)
    said = join((part.say(plural) for part in parts), connective)
    return f"either {said}" if said and either else said


def read_verb_phrase(words: Words) -> VerbPhrase:
    if not has(words, {"and", "or", "nor"}):
        predicate = read_predicate(words)
        return VerbPhrase(words, (predicate,) if predicate else ())
    return _read_coordinated(words) or VerbPhrase(words)


def _split(words: Words) -> tuple[list[Words], str] | None:
    connectives = {word.key for word in words} & {"and", "or", "nor"}
    if len(connectives) != 1:
        return None
    cuts = positions(words, connectives | {","})
    if words[cuts[-1]].text == ",":
        return None
    pieces = [words[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(words)], strict=True)]
    return [piece for piece in pieces if piece], connectives.pop()


def _read_coordinated(words: Words) -> VerbPhrase | None:
    marks = positions(words, _CORRELATIVES)
    marker = words[marks[0]].key if marks else ""
    if marks not in ([], [0], [1]) or (marks == [1] and words[0].key not in ("is", "are", "was", "were")):
        return None
    split = _split(tuple(word for word in words if word.key != marker))
    if not split or len(split[0]) < 2 or any(keys(words[at : at + 3]) in _SET_PAIRS for at in range(len(words))):
        return None
    pieces, connective = split
    if connective != _CORRELATIVES.get(marker, connective) or (connective == "nor" and not marker):
        return None
    parts = _read_complements(pieces) if marks != [0] else None
    parts = parts or (_read_verbs(pieces) if marks != [1] else None)
    if not parts:
        return None
    if connective == "nor":
        if any(part.negated or not part.is_plain for part in parts):
            return None
        return VerbPhrase(words, tuple(replace(part, negated=True) for part in parts))
    return VerbPhrase(words, parts, connective, marker == "either")


def _read_complements(pieces: list[Words]) -> tuple[Predicate, ...] | None:
    """Reads "is red and not round"."""
    first = read_predicate(pieces[0])
    if not first or first.verb != "be":
        return None
    parts = [first]
    for piece in pieces[1:]:
        negated = piece[0].key == "not"
        # In "not red and round", the negation may cover one or both.
        if parts[-1].negated and not negated:
            return None
        parts.append(replace(first, rest=spell(piece[negated:]), words=piece[negated:], negated=negated))
    # The tagger takes the last noun of "a sculptor and lithographer" for an adjective.
    if parts[0].noun and not all(part.noun or "ADJ" in parts_of_speech(part.rest) for part in parts):
        return None
    # Anything longer may be shared between the conjuncts: "red and white roses", "a citizen and a friend of France".
    return tuple(parts) if all(is_adjective(part.words) or is_indefinite(part.words) for part in parts) else None


def _read_verbs(pieces: list[Words]) -> tuple[Predicate, ...] | None:
    """Reads "is red and likes the cat"."""
    parts: list[Predicate] = []
    for piece in pieces:
        part = read_predicate(piece)
        if not part or has_tag(part.words, FINITE) or has(part.words, RELATIVES):
            return None
        if parts:
            # The verb may continue the one before it, or the two may share what follows.
            continues = piece[0].tag != "VBZ" and not part.auxiliary and not part.negated
            governs = parts[-1].negated or has_tag(parts[-1].words, {"VB", "VBN"})
            shares = part.rest and (not parts[-1].rest or parts[-1].words[-1].tag in ("IN", "TO", "RP"))
            if (continues and governs) or shares or part.past != parts[-1].past:
                return None
        parts.append(part)
    return tuple(parts)


def _verb_place(words: Words) -> int | None:
    """Where the subject ends."""
    finite = [place for place, word in enumerate(words) if word.tag in FINITE and place]
    for place in finite:
        start = place
        while start > 1 and (words[start - 1].tag == "RB" or words[start - 1].key in _CORRELATIVES):
            start -= 1
        subject = words[:start]
        adjectives_then_noun = subject[-1].tag == "NNS" and all(w.tag in ("DT", "JJ", ",") for w in subject[:-1])
        is_simple = adjectives_then_noun or read_noun_phrase(subject).kind is not Kind.OTHER
        if (is_simple and place == finite[0] and subject[-1].key not in RELATIVES) or _is_subject(words, start, place):
            return start
    return None


def _is_subject(words: Words, end: int, verb_place: int) -> bool:
    """Whether the parser, too, sees the words up to `end` as one phrase and the subject of this verb."""
    verb = words[verb_place]
    main = verb.head if verb.dep.startswith("aux") else verb.index
    inside = range(words[0].index, words[end - 1].index + 1)
    heads = [word for word in words[:end] if word.head not in inside or word.head == word.index]
    return len(heads) == 1 and heads[0].dep in ("nsubj", "nsubjpass") and heads[0].head == main


def read_clause(words: Words) -> Clause | None:
    place = _verb_place(words)
    if place is None:
        return None
    shown = next(shown_number((word,)) for word in words[place:] if word.tag in FINITE)
    return Clause(read_noun_phrase(words[:place], shown), read_verb_phrase(words[place:]))


def read_compound(words: Words) -> Compound | None:
    words = without_comma(words)
    if len(words) == 1 and words[0].is_letter:
        return Compound(words, (Clause(read_noun_phrase(words), VerbPhrase(())),))
    clauses: list[Clause] = []
    connectives = set()
    start = 0
    for cut in positions(words, {"and", "or"}):
        left, right = read_clause(without_comma(words[start:cut])), read_clause(words[cut + 1 :])
        if left and right and right.subject.kind is not Kind.OTHER:
            # After "says that", "and" may join the inner clause.
            if sum(word.tag in FINITE for word in left.said.words) > max(1, len(left.said.parts)):
                return None
            clauses.append(left)
            connectives.add(words[cut].key)
            start = cut + 1
    last = read_clause(words[start:])
    if not last:
        return None
    clauses.append(last)
    if len(clauses) > 1:
        connectives |= {clause.said.connective for clause in clauses if len(clause.said.parts) > 1}
        if len(connectives) > 1 or any(not clause.said.parts or clause.said.either for clause in clauses):
            return None
    elif not last.said.parts and _hides_a_clause(last.said.words):
        return None
    return Compound(words, tuple(clauses), connectives.pop() if connectives else "and")


def _hides_a_clause(words: Words) -> bool:
    return any(word.dep in ("nsubj", "nsubjpass", "expl") and word.key not in RELATIVES for word in words)
