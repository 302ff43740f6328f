"""A statement as a question to which yes means that it is true."""

import re

from loco_ray.english.templates import mid_sentence

_SIMPLE = re.compile(r"(?P<subject>[\w' -]+?) (?P<verb>is|are|can|has|have|does|do) (?P<rest>.+)")
_OPENING = re.compile(r"it is ((?:(?!not\b)\w+ ){1,3}that .+)")
_NOT_SIMPLE = re.compile(r"\b(not|no|cannot|if|that|which|who|been)\b|n't")
# With one of these ahead of it, or another auxiliary behind it, the verb found is not the sentence's own.
_OTHER_CLAUSE = re.compile(r"\b(where|when|while|what|because|and|must|should|will|may|to|lacks?)\b")
_AUXILIARY = re.compile(r"(is|are|can|has)\b")


def question(statement: str) -> str:
    """'A dog can bark.' as 'Can a dog bark?'. A negation is put behind 'Is it true that', where yes cannot mislead."""
    body = mid_sentence(statement.strip().rstrip("."))
    if body.endswith("?"):
        return statement.strip()
    if opening := _OPENING.fullmatch(body):
        return f"Is it {opening[1]}?"
    clause = _SIMPLE.fullmatch(body)
    if not clause or _NOT_SIMPLE.search(body):
        return f"Is it true that {body}?"
    subject, verb, rest = clause.groups()
    if _OTHER_CLAUSE.search(subject) or _AUXILIARY.match(rest):
        return f"Is it true that {body}?"
    if verb in ("has", "have"):
        return f"{'Does' if verb == 'has' else 'Do'} {subject} have {rest}?"
    return f"{verb.capitalize()} {subject} {rest}?"
