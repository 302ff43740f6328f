"""A statement as a question to which yes means that it is true."""

import re

from loco_ray.english.templates import has_second_verb, is_plural, is_possession, mid_sentence

_OPENING = re.compile(r"it is ((?:(?!not\b)\w+ ){1,3}that .+)")
# Nothing marks where the subject ends, so only what can be nothing but a short name is taken for one.
_WORD = (
    r"(?!(?:an?|the|this|that|it|s?he|they|there|if|whether|why|how|wh(?:o|ich|at|en|ere|ile)|after|before|unless|"
    r"because|and|or|to|must|sh(?:all|ould)|will|[wc]ould|m(?:ay|ight)|does|did|said|thought|knew|found)\b)[\w'-]+"
)
_NO_VERB = rf"{_WORD}(?<![^sui']s)(?<![^er]ed) "
_SIMPLE = re.compile(
    rf"(?P<subject>it|there|(?:(?:an?|the|this) )?(?:{_NO_VERB}){{0,2}}?{_WORD}) "
    r"(?P<verb>is|are|can|has|have) (?P<rest>.+)"
)
_NOT_SIMPLE = re.compile(r"\b(not?|cannot|never|nothing|nobody|none|if|that|which|who|been)\b|n't|[.!] ", re.IGNORECASE)
_AUXILIARY = re.compile(r"(is|are|can|has)\b")


def question(statement: str) -> str:
    """'A dog can bark.' as 'Can a dog bark?'. Any but the simplest sentence is put behind 'Is it true that'."""
    body = mid_sentence(statement.strip().rstrip("."))
    if body.endswith("?"):
        return statement.strip()
    if opening := _OPENING.fullmatch(body):
        return f"Is it {opening[1]}?"
    clause = _SIMPLE.fullmatch(body)
    if not clause or _NOT_SIMPLE.search(body) or not _can_be_inverted(*clause.groups()):
        return f"Is it true that {body}?"
    subject, verb, rest = clause.groups()
    if verb in ("has", "have"):
        return f"{'Does' if verb == 'has' else 'Do'} {subject} have {rest}?"
    return f"{verb.capitalize()} {subject} {rest}?"


def _can_be_inverted(subject: str, verb: str, rest: str) -> bool:
    if _AUXILIARY.match(rest) or has_second_verb(f"{verb} {rest}"):
        return False
    if verb == "can":  # It is a noun in "a trash can holds water" and "Acme sells can openers".
        return not re.match(r"\w+[^su\W]s\b", rest) and not (" " in subject and is_plural(subject))
    if verb in ("has", "have"):
        return is_possession(rest) and (verb == "has" or is_plural(subject))
    return True
