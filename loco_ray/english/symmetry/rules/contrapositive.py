"""If P then Q is the same as if not Q then not P."""

from collections.abc import Iterator
from dataclasses import replace

from loco_ray.english.symmetry.grammar.clauses import DUAL, Compound, VerbPhrase, join, say_parts
from loco_ray.english.symmetry.grammar.conditionals import Conditional, Speaker, has_future
from loco_ray.english.symmetry.grammar.phrases import Kind
from loco_ray.english.symmetry.grammar.quantified import Quantified
from loco_ray.english.symmetry.grammar.sentence import Sentence


def contrapositive(sentence: Sentence) -> Iterator[str | None]:
    if sentence.conditional:
        yield _of_conditional(sentence.conditional)
    elif sentence.quantified and sentence.quantified.quantifier in ("all", "no"):
        yield _of_quantified(sentence.quantified)


def _of_conditional(conditional: Conditional) -> str | None:
    antecedent, consequent = conditional.sides
    # Reversed, "if it rains, he will stay" would have the future decide the present.
    if has_future(antecedent) != has_future(consequent):
        return None
    speaker = Speaker(conditional)
    mentioned = conditional.mentions(consequent)
    if conditional.topic and not mentioned[0] and (any(mentioned) or not conditional.is_general):
        return None
    condition = speaker.deny(consequent)
    if conditional.is_general and not mentioned[0]:
        outcome = _deny_existence(conditional, antecedent)
    elif conditional.link == "unless":
        outcome = speaker.affirm(antecedent)
    else:
        outcome = speaker.deny(antecedent)
    if not condition or not outcome:
        return None
    if conditional.link == "if and only if":
        return None if len(consequent.clauses) > 1 else f"{condition} if and only if {outcome}"
    return f"if {condition}, then {outcome}"


def _deny_existence(conditional: Conditional, antecedent: Compound) -> str | None:
    """A "something" that the consequent never mentions means "at least one thing", and is denied by "nothing"."""
    topic = conditional.topic
    about = [clause for clause in antecedent.clauses if conditional.is_about_topic(clause)]
    others = tuple(clause for clause in antecedent.clauses if not conditional.is_about_topic(clause))
    parts = tuple(part for clause in about for part in clause.said.parts)
    if not topic or topic.kind is not Kind.VARIABLE or not parts or not all(part.is_plain for part in parts):
        return None
    if antecedent.connective == "or" or any(clause.said.connective == "or" for clause in about):
        return None
    nothing, that = ("nothing", "that") if topic.text.endswith("thing") else ("no one", "who")
    if not (said := say_parts(parts, "and", False)):
        return None
    denial = f"{nothing} {said}" if len(parts) == 1 and not parts[0].negated else f"there is {nothing} {that} {said}"
    if not others:
        return denial
    if not all(part.is_plain for clause in others for part in clause.said.parts):
        return None
    return join([Speaker(conditional).deny(replace(antecedent, clauses=others)), denial], "or")


def _of_quantified(quantified: Quantified) -> str | None:
    membership, said = quantified.membership, quantified.of_one(quantified.said)
    if not membership or not said or said.either or any(part.past or part.verb == "will" for part in said.parts):
        return None
    if quantified.has_unclear_negation or not all(part.is_plain for part in said.parts):
        return None
    something, it = ("someone", "they") if quantified.is_personal else ("something", "it")
    if quantified.quantifier == "no":
        condition = said.say(False)
    else:
        denied = tuple(replace(part, negated=not part.negated) for part in said.parts)
        condition = say_parts(denied, DUAL[said.connective], False)
    outcome = _deny_membership(membership, it)
    return f"if {something} {condition}, then {outcome}" if condition and outcome else None


def _deny_membership(membership: VerbPhrase, pronoun: str) -> str | None:
    denials = [part.denied() for part in membership.parts]
    said = [denial.say(pronoun == "they") if denial else None for denial in denials]
    return join((text and f"{pronoun} {text}" for text in said), "or")
