"""Changes of order and of form that leave the logic as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.clauses import Clause, Compound, VerbPhrase, say_parts
from loco_ray.english.symmetry.grammar.conditionals import Conditional, Speaker, reads_as_whether, refers_back
from loco_ray.english.symmetry.grammar.phrases import ANAPHORS, Kind, read_noun_phrase
from loco_ray.english.symmetry.grammar.predicates import Predicate
from loco_ray.english.symmetry.grammar.quantified import Quantified
from loco_ray.english.symmetry.grammar.sentence import Sentence
from loco_ray.english.symmetry.grammar.words import FINITE, has, has_tag, positions, spell

_STATES = word_set("be belong can contain enjoy hate have know like live love need own see speak want")


def structural(sentence: Sentence) -> Iterator[str | None]:
    if conditional := sentence.conditional:
        yield _clause_order(conditional)
        yield _conditional_conjuncts(conditional)
        yield _conditional_to_generic(conditional)
    elif quantified := sentence.quantified:
        yield _generic_to_conditional(quantified)
        yield _adjective_order(sentence, quantified)
    if sentence.compound:
        yield _conjuncts(sentence.compound)
    if sentence.clause:
        yield _subject_order(sentence.clause)


def _clause_order(conditional: Conditional) -> str | None:
    """Fronts the condition, or puts a fronted one last. "Only if" and "unless" become a plain "if"."""
    speaker = Speaker(conditional)
    antecedent, consequent = conditional.sides
    if conditional.fronted or conditional.link == "if and only if":
        first, second = (consequent, antecedent) if conditional.fronted else (antecedent, consequent)
        only = first.clauses[0].said.only
        # The condition must be heard as covering the whole of what comes before it.
        if len(first.clauses) > 1 or (first.clauses[0].said.words and (not only or has_tag(only.words, FINITE))):
            return None
        if conditional.pronoun and not conditional.mentions(first)[0]:
            return None
        if conditional.link == "if" and reads_as_whether(first.words):
            return None
        main, condition = speaker.affirm(first), speaker.affirm(second)
        return f"{main} {conditional.link} {condition}" if main and condition else None
    if conditional.topic and not conditional.mentions(antecedent)[0]:
        return None
    condition = speaker.deny(antecedent) if conditional.link == "unless" else speaker.affirm(antecedent)
    outcome = speaker.affirm(consequent)
    return f"if {condition}, then {outcome}" if condition and outcome else None


def _reversed_parts(said: VerbPhrase) -> VerbPhrase | None:
    if len(said.parts) < 2 or has(said.words, ANAPHORS) or not _commute(said.parts, said.connective):
        return None
    if refers_back(said.words, said.parts[-1].words):
        return None
    # Moved behind "can swim" or "do not swim", a bare verb would fall under the auxiliary.
    if any(part.verb == "can" or part.negated for part in said.parts[1:]) and not said.parts[0].auxiliary:
        return None
    return replace(said, words=(), parts=said.parts[::-1])


def _commute(parts: Sequence[Predicate], connective: str) -> bool:
    if not all(part.is_plain and not has_tag(part.words, FINITE) and not has(part.words, ANAPHORS) for part in parts):
        return False
    # Events are heard in the order in which they are told: "opens the door and enters".
    events = [part for part in parts if part.verb not in _STATES or (has_tag(part.words[:1], {"VBN"}) and part.past)]
    return connective == "or" or not events or (len(events) == 1 and not any(part.past for part in parts))


def _reversed(side: Compound) -> Compound | None:
    if len(side.clauses) == 1:
        said = _reversed_parts(side.clauses[0].said)
        return replace(side, clauses=(Clause(side.clauses[0].subject, said),)) if said else None
    if not _commute([part for clause in side.clauses for part in clause.said.parts], side.connective):
        return None
    first, last = side.clauses[0], side.clauses[-1]
    if refers_back(first.subject.words + first.said.words, last.subject.words + last.said.words):
        return None
    return replace(side, clauses=side.clauses[::-1])


def _conjuncts(compound: Compound) -> str | None:
    several = len(compound.clauses) > 1
    if several and any(clause.subject.kind is not Kind.DEFINITE for clause in compound.clauses):
        return None
    if not (swapped := _reversed(compound)):
        return None
    pieces = [(clause.subject.text, clause.said.say(clause.subject.plural)) for clause in swapped.clauses]
    if not all(said for _, said in pieces):
        return None
    return f" {compound.connective} ".join(f"{subject} {said}" for subject, said in pieces)


def _conditional_conjuncts(conditional: Conditional) -> str | None:
    antecedent, consequent = conditional.sides
    if conditional.link != "if" or not conditional.fronted or len(set(conditional.mentions(antecedent))) > 1:
        return None
    if swapped := _reversed(antecedent):
        antecedent = swapped
    elif len(consequent.clauses) == 1 and (swapped := _reversed(consequent)):
        consequent = swapped
    else:
        return None
    if antecedent.clauses == conditional.subordinate.clauses[::-1] and _says_one_thing_twice(antecedent):
        return None
    speaker = Speaker(conditional)
    condition, outcome = speaker.affirm(antecedent), speaker.affirm(consequent)
    return f"if {condition}, then {outcome}" if condition and outcome else None


def _says_one_thing_twice(side: Compound) -> bool:
    return len(side.clauses) > 1 and len({(c.subject.text, spell(c.said.words)) for c in side.clauses}) == 1


def _subject_order(clause: Clause) -> str | None:
    words = clause.subject.words
    cuts = positions(words, {"and"})
    if len(cuts) != 1 or not clause.subject.plural or not clause.said.only or not clause.said.only.is_plain:
        return None
    left, right = read_noun_phrase(words[: cuts[0]]), read_noun_phrase(words[cuts[0] + 1 :])
    # The second of "John and Mary Smith" lends the first its surname; "of" may cover both.
    if {left.kind, right.kind} != {Kind.DEFINITE} or len(left.words) != len(right.words) or has(words, {"of"}):
        return None
    return f"{right.text} and {left.text} {spell(clause.said.words)}"


def _adjective_order(sentence: Sentence, quantified: Quantified) -> str | None:
    adjectives = quantified.adjectives
    if not adjectives or len(adjectives) < 2:
        return None
    start, noun = quantified.nominal[0].index, quantified.nominal[-1].index
    return f"{spell(sentence.words[:start])} {', '.join(reversed(adjectives))} {spell(sentence.words[noun:])}".strip()


def _generic_to_conditional(quantified: Quantified) -> str | None:
    membership, said = quantified.membership, quantified.of_one(quantified.said)
    if quantified.quantifier in ("some", "not all") or quantified.has_unclear_negation or not membership or not said:
        return None
    if any(part.past or not part.is_plain for part in membership.parts + said.parts):
        return None
    if quantified.quantifier == "no":
        if not said.only:
            return None
        said = VerbPhrase((), (replace(said.only, negated=True),))
    something, it = ("someone", "they") if quantified.is_personal else ("something", "it")
    condition, outcome = membership.say(False), said.say(it == "they")
    return f"if {something} {condition}, then {it} {outcome}" if condition and outcome else None


def _conditional_to_generic(conditional: Conditional) -> str | None:
    if not (universal := conditional.as_universal()):
        return None
    topic, parts, conclusion = universal
    outcome = conclusion.said.only
    if not parts or not outcome or not all(part.is_plain and not part.past for part in (*parts, outcome)):
        return None
    if any(has_tag(part.words, FINITE) for part in parts):
        return None
    thing = topic.text.endswith("thing")
    # "All dogs are not red" is ambiguous, so a negated outcome takes "no".
    negated, outcome = outcome.negated, replace(outcome, negated=False)
    if all(part.is_adjective and not part.negated for part in parts):
        adjectives = ", ".join(part.rest for part in parts)
        if outcome.is_adjective:
            return f"{'no' if negated else 'all'} {adjectives} {'things' if thing else 'people'} {outcome.say(True)}"
        subject = f"{'no' if negated else 'every'} {adjectives} {'thing' if thing else 'person'}"
    elif len(parts) == 1 and parts[0].noun and not parts[0].negated and thing:
        subject = f"{'no' if negated else 'every'} {parts[0].noun}"
    elif condition := say_parts(parts, "and", False):
        subject = f"{(('everyone who', 'no one who'), ('everything that', 'nothing that'))[thing][negated]} {condition}"
    else:
        return None
    said = outcome.say(False)
    return f"{subject} {said}" if said else None
