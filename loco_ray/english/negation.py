"""The contradictory of a conclusion, in the plainest words that are safe."""

import re
from collections.abc import Sequence

from loco_ray.english.symmetry import Rewrite
from loco_ray.english.symmetry.grammar.inflection import verb_form
from loco_ray.english.templates import is_plural, mid_sentence, negated

_DENIAL = re.compile(r"It is (?:not the case|not true|false) that (.+)")
_SUBJECT = r"(?P<subject>The [\w-]+(?: [\w-]+)??|[A-Z]\w+(?: [A-Z]\w+)*)"
_AFFIRMED = re.compile(rf"{_SUBJECT} (?:is|was|can|will|has) .+")
_DENIED = re.compile(rf"{_SUBJECT} (?P<verb>is|was|can|will|does|did) ?not (?P<next>\w+)(?P<rest>.*)")
# With one of these, adding or dropping a "not" may deny less, or more, than the whole sentence.
_UNSAFE = re.compile(
    r"\b(and|or|but|if|unless|when|because|until|n?either|nor|no(t|ne|thing|body)?|n?ever|only|also|even|yet|still"
    r"|(some|any|every)\w*|always|often|usually|necessarily|all|most|many|few|each|both|there|it)\b|n't|[,;:]",
    re.IGNORECASE,
)
_OPENER = re.compile(r"^(Either|Neither|Both|Not|None|People|(Some|Any|Every|No)(one|body|thing))\b")
_TENSES = {"does": "VBZ", "did": "VBD"}


def contradictory(sentence: str, rewrites: Sequence[Rewrite] = ()) -> str:
    """`rewrites` are the sentence's own. Its double negation holds the denial that the parser found safe."""
    if denied := _DENIAL.fullmatch(sentence):
        if not _UNSAFE.search(denied[1]):
            return _capitalised(denied[1])
    elif plain := _parsed_denial(rewrites) or _without_not(sentence) or _with_not(sentence):
        return plain
    return f"It is not true that {_OPENER.sub(lambda word: word[0].lower(), mid_sentence(sentence))}"


def _parsed_denial(rewrites: Sequence[Rewrite]) -> str | None:
    inner = (_DENIAL.fullmatch(text) for rule, text in rewrites if rule == "double_negation")
    return next(
        (_capitalised(found[1]) for found in inner if found and not _DENIAL.match(_capitalised(found[1]))), None
    )


def _without_not(sentence: str) -> str | None:
    clause = _DENIED.fullmatch(sentence)
    if not clause or not _is_safe(clause["subject"], clause["next"] + clause["rest"]):
        return None
    tense = _TENSES.get(clause["verb"])
    verb = verb_form(clause["next"], tense) if tense else f"{clause['verb']} {clause['next']}"
    return f"{clause['subject']} {verb}{clause['rest']}" if verb else None


def _with_not(sentence: str) -> str | None:
    clause = _AFFIRMED.fullmatch(sentence)
    return negated(sentence) if clause and _is_safe(clause["subject"], sentence) else None


def _is_safe(subject: str, predicate: str) -> bool:
    """A plural is not: "dogs can swim" and "dogs cannot swim" may both be false."""
    is_kind = subject.split()[0] in ("A", "An") or is_plural(subject)
    return not is_kind and not _UNSAFE.search(f"{subject} {predicate}")


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:] if text.split()[0].islower() else text
