"""Conditionals in their several wordings, and the one pronoun that may run through them."""

import itertools
from dataclasses import dataclass
from typing import Literal

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.clauses import DUAL, Clause, Compound, join, read_compound
from loco_ray.english.symmetry.grammar.phrases import ANAPHORS, Kind, NounPhrase
from loco_ray.english.symmetry.grammar.predicates import Predicate
from loco_ray.english.symmetry.grammar.words import FINITE, NAMES, NOUNS, Words, has, has_tag, keys, positions

Link = Literal["if", "only if", "unless", "if and only if"]
_LINKS: tuple[Link, ...] = ("if and only if", "only if", "unless", "if")
_WEATHER = word_set("rains snows rained snowed rain snow raining snowing")
# Counterfactuals, obligations and concessions are not material conditionals.
_NOT_MATERIAL = word_set(
    "although because but could else even had may might must otherwise ought shall should when whether would"
)
# After these, "if" may mean "whether".
_ASKING = word_set(
    """ask asked asks care cared cares check checked checks decide decided decides doubt doubted doubts knew know knows
    matter matters tell tells told unclear unknown unsure wonder wondered wonders"""
)
_BOUND_TO_IF = word_set("as clear especially except say saw see sees sure")
_SOME = {"anything": "something", "anyone": "someone", "anybody": "somebody"}


@dataclass(frozen=True)
class Conditional:
    """`main LINK subordinate`, or `LINK subordinate, main` where it is fronted."""

    link: Link
    subordinate: Compound
    main: Compound
    fronted: bool
    topic: NounPhrase | None  # The subject that a pronoun stands for, or a "something".
    pronoun: NounPhrase | None

    def is_about_topic(self, clause: Clause) -> bool:
        return clause.subject in (self.topic, self.pronoun) or (
            self.pronoun is not None and clause.subject.text == self.pronoun.text
        )

    def mentions(self, side: Compound) -> list[bool]:
        return [self.is_about_topic(clause) for clause in side.clauses]

    @property
    def is_general(self) -> bool:
        return self.topic is not None and self.topic.kind is not Kind.DEFINITE

    @property
    def sides(self) -> tuple[Compound, Compound]:
        """Antecedent and consequent. The antecedent of "unless" is still to be denied."""
        return (self.main, self.subordinate) if self.link == "only if" else (self.subordinate, self.main)

    def as_universal(self) -> tuple[NounPhrase, tuple[Predicate, ...], Clause] | None:
        """For "if something is A and B, then it is C": the something, the conditions, and the conclusion."""
        antecedent, consequent = self.sides
        if not self.topic or self.topic.kind is not Kind.VARIABLE or self.link not in ("if", "only if"):
            return None
        if not all(self.mentions(antecedent)) or self.mentions(consequent) != [True]:
            return None
        if antecedent.connective == "or" or any(clause.said.connective == "or" for clause in antecedent.clauses):
            return None
        conditions = tuple(part for clause in antecedent.clauses for part in clause.said.parts)
        return self.topic, conditions, consequent.clauses[0]


class Speaker:
    """Says the sides of a conditional in a new order, naming the topic first and using its pronoun after."""

    def __init__(self, conditional: Conditional) -> None:
        self._conditional = conditional
        self._named = False

    def _subject(self, clause: Clause) -> NounPhrase:
        topic = self._conditional.topic
        if not topic or not self._conditional.is_about_topic(clause):
            return clause.subject
        if self._named:
            return self._conditional.pronoun or topic
        self._named = True
        return NounPhrase(_SOME.get(topic.text, topic.text), topic.kind, topic.plural)

    def _is_group(self, clause: Clause) -> bool:
        referent = self._conditional.topic if self._conditional.is_about_topic(clause) else clause.subject
        return referent is not None and referent.kind is Kind.DEFINITE and bool(referent.plural)

    def affirm(self, side: Compound) -> str | None:
        return join(map(self._affirm, side.clauses), side.connective)

    def _affirm(self, clause: Clause) -> str | None:
        subject = self._subject(clause)
        if not clause.said.words and not clause.said.parts:
            return subject.text
        said = clause.said.say(subject.plural)
        return f"{subject.text} {said}" if said else None

    def deny(self, side: Compound) -> str | None:
        """De Morgan's laws where every part is plain; otherwise a denial of the whole, where that is safe."""
        first = side.clauses[0]
        parts = [(clause, part.denied()) for clause in side.clauses for part in clause.said.parts]
        # "The dogs are not red" says that none is, which is more than a denial.
        of_group = any(self._is_group(clause) for clause in side.clauses)
        if parts and all(part for _, part in parts) and not first.said.either and not of_group:
            pieces = []
            for clause, part in parts:
                subject = self._subject(clause)
                said = part.say(subject.plural) if part else None
                pieces.append(f"{subject.text} {said}" if said else None)
            return join(pieces, DUAL[side.connective if len(side.clauses) > 1 else first.said.connective])
        # "It is not the case that someone ..." would deny it of everyone.
        captures = self._conditional.is_general and self._conditional.is_about_topic(first) and not self._named
        if len(side.clauses) > 1 or captures or not _denies_as_a_whole(first.said.words):
            return None
        said = self._affirm(first)
        return f"it is not the case that {said}" if said else None


def _denies_as_a_whole(said: Words) -> bool:
    """Whether a reader would take "it is not the case that" to cover all of this, and to change nothing in it."""
    if has(said, {"any", "anyone", "anything", "ever"}):
        return False
    if not has(said, {"and", "or", "nor"}) or has(said[:3], {"both", "either", "neither"}):
        return True
    return not has(said, {"not"}) and sum(word.tag in FINITE for word in said) == 1


def read_conditional(words: Words) -> Conditional | None:
    split = None if has(words, _NOT_MATERIAL) else _split(words)
    if not split:
        return None
    link, fronted, before, behind = split
    first, second = read_compound(before), read_compound(behind)
    if not first or not second:
        return None
    # In "A and B if C", the condition may cover B alone.
    if not fronted and (len(first.clauses) > 1 or not first.clauses[0].said.only):
        return None
    clauses = first.clauses + second.clauses
    # These presuppose the clause before them.
    if has(second.words, {"again", "also", "instead", "likewise", "still", "too", "well"}):
        return None
    if any(has(clause.said.words, ANAPHORS) for clause in clauses) or refers_back(first.words, second.words):
        return None
    reference = _resolve(clauses)
    if not reference:
        return None
    subordinate, main = (first, second) if fronted else (second, first)
    conditional = Conditional(link, subordinate, main, fronted, *reference)
    # "Something is red if the dog barks" says that there is a red thing.
    if conditional.is_general and not (fronted and link == "if") and not conditional.mentions(second)[0]:
        return None
    return conditional


def _split(words: Words) -> tuple[Link, bool, Words, Words] | None:
    spoken = keys(words)
    for link in _LINKS:
        size = len(link.split())
        start = next((at for at in range(len(words)) if spoken[at : at + size] == tuple(link.split())), None)
        if start is None:
            continue
        before, behind = words[:start], words[start + size :]
        if has(before + behind, {"if", "unless"}):
            return None
        if before:
            asks = link == "if" and reads_as_whether(before)
            return None if asks or has(words, {"then"}) else (link, False, before, behind)
        cuts = positions(behind, {"then"}) or positions(behind, {","})
        if len(cuts) != 1 or link not in ("if", "unless"):
            return None
        return link, True, behind[: cuts[0]], behind[cuts[0] + 1 :]
    return None


def reads_as_whether(before: Words) -> bool:
    """Whether an "if" after these words may be something other than a condition."""
    return has(before, _ASKING) or before[-1].key in _BOUND_TO_IF


def refers_back(earlier: Words, later: Words) -> bool:
    """Whether "the car" or "the engine" may pick up "a car", so that the two cannot change places."""
    definite = any(
        word.key in ("the", "that") and following.text.islower() and following.tag not in ("VBZ", "VBP", "VBD")
        for word, following in itertools.pairwise(later)
    )
    introduces = any(
        (word.key in ("a", "an", "some") and previous.key not in ("is", "not", "was"))
        or word.key in ("someone", "something")
        for previous, word in itertools.pairwise(earlier)
        if previous.key not in ("and", "or")
    )
    bare = {word.key for word in earlier if word.tag in ("NN", "NNS")} if not has(earlier, {"the"}) else set()
    return definite and (introduces or has(later, bare))


def _resolve(clauses: tuple[Clause, ...]) -> tuple[NounPhrase | None, NounPhrase | None] | None:
    """The topic and its pronoun; None where a subject's reference is in doubt."""
    subjects = [clause.subject for clause in clauses if not _is_weather(clause)]
    if not subjects:
        return None, None
    first, *others = subjects
    if any(subject.kind not in (Kind.DEFINITE, Kind.PRONOUN) for subject in others):
        return None
    pronouns = [subject for subject in others if subject.kind is Kind.PRONOUN]
    if len({pronoun.text for pronoun in pronouns}) > 1:
        return None
    if not pronouns:
        return {Kind.DEFINITE: (None, None), Kind.VARIABLE: (first, None)}.get(first.kind)
    pronoun = pronouns[0]
    if first is not clauses[0].subject or len(subjects) < len(clauses):
        return None
    if first.kind is Kind.VARIABLE:
        return (first, pronoun) if (pronoun.text == "it") == first.text.endswith("thing") else None
    if first.kind not in (Kind.DEFINITE, Kind.INDEFINITE, Kind.BARE_PLURAL):
        return None
    if first.plural != pronoun.plural and not (first.kind is Kind.INDEFINITE and first.words[-1].key == "person"):
        return None
    if any(subject.kind is Kind.DEFINITE and subject.text != first.text for subject in others):
        return None
    if first.text != "people" and any(_has_rival(clause, pronoun) for clause in clauses):
        return None
    return first, pronoun


def _is_weather(clause: Clause) -> bool:
    return clause.subject.text == "it" and bool(clause.said.words) and clause.said.words[-1].key in _WEATHER


def _has_rival(clause: Clause, pronoun: NounPhrase) -> bool:
    """Whether the clause names something else that the pronoun could stand for, wherever the clause is put."""
    if clause.said.parts and all(part.is_adjective or part.noun for part in clause.said.parts):
        return False
    rivals = {"it": NOUNS - {"NNS", "NNPS"}, "they": {"NNS", "NNPS"}}.get(pronoun.text, NAMES)
    return has_tag(clause.said.words, rivals)


def has_future(side: Compound) -> bool:
    return has(side.words, {"will"})
