"""X chases Y is the same as Y is chased by X."""

from collections.abc import Iterator
from dataclasses import replace

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.clauses import Clause
from loco_ray.english.symmetry.grammar.inflection import parts_of_speech, verb_form, verb_lemma
from loco_ray.english.symmetry.grammar.phrases import TIMES, Kind, NounPhrase, read_noun_phrase
from loco_ray.english.symmetry.grammar.predicates import Predicate
from loco_ray.english.symmetry.grammar.sentence import Sentence
from loco_ray.english.symmetry.grammar.words import NOUNS, Words, has, keys

# Verbs with no passive, or with one that means something else.
_NO_PASSIVE = word_set(
    """appear be become befall come comprise concern contain cost do enter equal escape fail fight fit flee get go have
    hold involve join lack last leave look marry matter mean measure meet mind number pass play possess reach remain
    resemble seem sound stand stay suit take total turn weigh"""
)
# Their objects need not exist: "needs a doctor" is about no doctor in particular.
_INTENSIONAL = word_set("desire expect imagine need owe prefer promise request require seek want")
# After these, "by" gives a place or a means and not the doer.
_NO_AGENT = word_set("bear bury call find go know leave locate mean name park place seat set situate station")
_NOT_AGENTS = TIMES | word_set(
    """bank beach book coast door dozen fire fireplace gate lake ocean pool pound river road sea shore side wall
    window"""
)
# "Is written by" describes a finished work, which "writes" does not.
_RESULT_STATES = word_set(
    """author build compose create design develop direct discover draw establish film found inspire invent make paint
    produce publish record release win write"""
)
# After these, two nouns may be two objects: "gave the dog food", "called the dog Rex".
_TWO_OBJECTS = word_set(
    """appoint ask award bring buy call consider crown declare elect feed find give grant hand keep lend make name offer
    owe pay promise sell send serve show teach tell throw"""
)
_IDIOM_OBJECTS = word_set("bucket bullet dust ice sack truth")


def active_passive(sentence: Sentence) -> Iterator[str | None]:
    for clause in sentence.free_clauses():
        predicate = clause.said.only
        if predicate and (text := _passive(clause, predicate, sentence) or _active(clause, predicate, sentence)):
            yield sentence.with_clause(clause, text)


def _commute(doer: NounPhrase, done_to: NounPhrase, verb: str, predicate: Predicate, alone: bool) -> bool:
    """Whether the two can change places. Two quantifiers cannot, nor can a quantifier and a negation or a modal."""
    if doer.kind is Kind.DEFINITE and done_to.kind is Kind.DEFINITE:
        return True
    if not alone or predicate.negated or predicate.verb in ("can", "will") or verb in _INTENSIONAL:
        return False
    # In the present, "a dog" as subject turns generic: "a dog is owned by Anna".
    particular = {Kind.QUANTIFIED, Kind.INDEFINITE} if predicate.past else {Kind.QUANTIFIED}
    kinds = {doer.kind, done_to.kind}
    return Kind.DEFINITE in kinds and bool(kinds & particular)


def _passive(clause: Clause, predicate: Predicate, sentence: Sentence) -> str | None:
    words: Words = predicate.words
    if predicate.auxiliary:
        # "Can" is the subject's ability and does not carry over.
        tag = {"will": "VB", "have": "VBN"}.get(predicate.verb)
        verb = verb_lemma(words[0].text, tag) if tag else None
        words = words[1:]
    else:
        verb = predicate.verb
    if not verb or verb in _NO_PASSIVE or not words or not (participle := verb_form(verb, "VBN")):
        return None
    target = read_noun_phrase(words)
    if has(words, _IDIOM_OBJECTS) or words[-1].key in TIMES or _has_two_objects(verb, words):
        return None
    if not _commute(clause.subject, target, verb, predicate, clause is sentence.clause):
        return None
    rest = f"{participle} by {clause.subject.text}"
    if predicate.auxiliary:
        passive = replace(predicate, rest=f"{'be' if predicate.verb == 'will' else 'been'} {rest}")
    else:
        passive = replace(predicate, verb="be", auxiliary=True, rest=rest)
    said = passive.say(target.plural)
    return f"{target.text} {said}" if said else None


def _has_two_objects(verb: str, words: Words) -> bool:
    if len(words) > 1 and words[-2].tag in NOUNS:
        is_result = words[-1].text.islower() and "ADJ" in parts_of_speech(words[-1].text)  # "painted the house red"
        if is_result or verb in _TWO_OBJECTS:
            return True
    return any(word.dep in ("dative", "oprd", "npadvmod") for word in words)


def _active(clause: Clause, predicate: Predicate, sentence: Sentence) -> str | None:
    words = predicate.words
    helper = {"will": "be", "have": "been"}.get(predicate.verb)
    if helper and keys(words[:1]) == (helper,):
        words = words[1:]
    elif predicate.verb != "be":
        return None
    if len(words) < 3 or words[1].key != "by" or words[1].dep != "agent" or words[-1].key in _NOT_AGENTS:
        return None
    verb, agent = verb_lemma(words[0].text, "VBN"), read_noun_phrase(words[2:])
    if not verb or verb in _NO_AGENT or not _commute(agent, clause.subject, verb, predicate, clause is sentence.clause):
        return None
    if helper:
        active = replace(predicate, rest=f"{verb if helper == 'be' else words[0].text} {clause.subject.text}")
    elif verb in _RESULT_STATES and not predicate.past:
        return None
    else:
        active = replace(predicate, verb=verb, auxiliary=False, rest=clause.subject.text)
    said = active.say(agent.plural)
    return f"{agent.text} {said}" if said else None
