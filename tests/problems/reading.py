"""Generated sentences and their rewrites, read into logic with no help from the generator or the engine.

Formulas are those of tests/symmetry/fragment.py. Everyone is a person, and any other wording raises Unreadable.
"""

import re

from tests.symmetry.fragment import Unreadable, X, equivalent, implies, negate

NAME = "(?:anna|ben|clara|david|emma|frank|laura|peter)"
ADJECTIVE = "(?:brave|calm|famous|happy|honest|hungry|polite|tired)"
MORE = {"taller": "shorter", "older": "younger", "faster": "slower", "richer": "poorer"}
PAST = {"help": "helped", "follow": "followed", "visit": "visited", "invite": "invited"}


def read(sentence):
    if not re.fullmatch(r"[A-Z][^.]*\.", sentence):
        raise Unreadable(sentence)
    return statement(sentence[:-1].lower())


def label_of(sentences):
    """The last is the conclusion."""
    premises, question = ("and", *map(read, sentences[:-1])), read(sentences[-1])
    proved, refuted = (equivalent(premises, ("and", premises, claim)) for claim in (question, negate(question)))
    return {(True, False): "true", (False, True): "false", (False, False): "unknown"}[proved, refuted]


def signed(negation, formula):
    return negate(formula) if negation else formula


def everyone(condition, outcome, denied):
    return ("all", implies(condition, signed(denied, ("atom", outcome, X))))


def statement(text):
    if found := re.fullmatch(r"it is (?:not the case|false) that (.+)", text):
        return negate(statement(found[1]))
    if found := re.fullmatch(rf"if someone is (not )?({ADJECTIVE}), then they are (not )?({ADJECTIVE})", text):
        return everyone(signed(found[1], ("atom", found[2], X)), found[4], found[3])
    if found := re.fullmatch(rf"(all|no) ({ADJECTIVE}) people are ({ADJECTIVE})", text):
        return everyone(("atom", found[2], X), found[3], found[1] == "no")
    if found := re.fullmatch(rf"(every|no) ({ADJECTIVE}) person is ({ADJECTIVE})", text):
        return everyone(("atom", found[2], X), found[3], found[1] == "no")
    if found := re.fullmatch(rf"there is no ({ADJECTIVE}) person who is (not )?({ADJECTIVE})", text):
        return everyone(("atom", found[1], X), found[3], not found[2])
    if found := re.fullmatch(r"if (.+), then (.+)", text):
        return implies(clause(found[1]), clause(found[2]))
    if found := re.fullmatch(r"(.+) if (.+)", text):
        return implies(clause(found[2]), clause(found[1]))
    return clause(text)


def clause(text):
    if found := re.fullmatch(rf"({NAME}) is (not )?({ADJECTIVE})", text):
        return signed(found[2], ("atom", found[3], found[1]))
    readings = {}
    for more, less in MORE.items():
        readings |= {f"is (not )?{more} than": (more, False), f"is (not )?{less} than": (more, True)}
    for verb, past in PAST.items():
        readings |= {f"(?:(did not ){verb}|{past})": (verb, False), f"was (not )?{past} by": (verb, True)}
    for wording, (relation, swapped) in readings.items():
        if found := re.fullmatch(f"({NAME}) {wording} ({NAME})", text):
            return signed(found[2], ("atom", relation, *((found[3], found[1]) if swapped else (found[1], found[3]))))
    raise Unreadable(text)
