"""Sentences made from the names of classes and predicates."""

import re
from collections.abc import Collection

from loco_ray.english.templates import (
    MASS_NOUNS,
    SUBJECT,
    article,
    head_noun,
    is_plural,
    mid_sentence,
    negated,
    without_underscores,
)

Sentences = tuple[str, str]
"""A sentence and its denial."""

_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[a-z](?:Or|Of|In|On|To))(?=[A-Z])")
_JOINER = re.compile(r" (?:and|or|&) |[,/(]")
_GOODS = re.compile(r"\w{3,}wear|\w{4,}ware|apparel|cutlery|decor|footwear|jewellery|lingerie|machinery|stationery")
# Subjects, fields and activities, which nothing is "a" one of.
_TOPIC = re.compile(
    r"""\w{3,}ics|\w{3,}(?<!anth)(?<!ont)(?<!ap)(?<!techn)(?<!method)ology|\w{3,}(?<!organ)(?<!mechan)ism|\w{3,}ous
    |\w*[aeiouy]\w*ing|agriculture|astronomy|aviation|baggage|chemistry|commerce|diabetes|education|employment
    |entertainment|fiction|finance|fitness|golf|health|healthcare|hockey|hygiene|insurance|jazz|knowledge|leisure
    |literature|maintenance|management|measles|news|nutrition|photography|pilates|poetry|research|safety|soccer|storage
    |tennis|travel|wellness|yoga""",
    re.VERBOSE,
)
_COUNTED_IN_ING = re.compile(
    r"""\w*(?:thing|[bcdfgkprt]ling|ring)(?<!ering)(?<!uring)(?<!oring)(?<!cycling)(?<!wrestling)|awning|being|booking
    |briefing|building|bunting|bushing|carving|casing|casting|ceiling|changeling|coating|coupling|covering|crossing
    |drawing|dressing|dwelling|ending|engraving|etching|evening|feeling|filing|filling|finding|fitting|flavou?ring
    |gathering|gelding|greeting|helping|holding|housing|landing|lemming|lining|listing|mapping|meaning|meeting|morning
    |mou?lding|offering|opening|outing|painting|posting|pudding|railing|ranking|rating|reading|recording|ruling|saying
    |screening|seasoning|serving|setting|shilling|sighting|stocking|topping|viking|warning|wedding|\w+wing(?<!owing)""",
    re.VERBOSE,
)
_MISFITS_IN_HEADINGS = 10


def class_sentences(name: str, among_headings: bool = False) -> Sentences:
    """That the subject is, and is not, of the class with this name."""
    phrase = _noun_phrase(name, among_headings)
    return (f"{SUBJECT} is {phrase}.", f"{SUBJECT} is not {phrase}.") if phrase else category_sentences(name)


def category_sentences(name: str) -> Sentences:
    """Sentences that are English whatever the name is."""
    category = f'in the category "{without_underscores(name)}"'
    return f"{SUBJECT} is {category}.", f"{SUBJECT} is not {category}."


def are_headings(names: Collection[str]) -> bool:
    """Whether these are a catalogue's headings. There, what can be counted is plural, and a singular is a topic."""
    singulars = [name for name in names if not name.islower() and not is_plural(_words(name))]
    misfits = sum(_noun_phrase(name, False) is None for name in singulars)
    return misfits >= max(_MISFITS_IN_HEADINGS, len(singulars) / 10)


def predicate_sentences(name: str) -> Sentences:
    """As for a class, unless the name opens with its verb, as `has_fur`, `can fly` and `isRed` do."""
    verb, _, rest = _words(name).partition(" ")
    denied = {"is": "is not", "has": "does not have", "can": "cannot"}.get(verb)
    return (f"{SUBJECT} {verb} {rest}.", f"{SUBJECT} {denied} {rest}.") if denied and rest else class_sentences(name)


def template_sentences(template: str, name: str, path: str) -> Sentences:
    """The template is denied before it is filled, so that no word of a name can mislead."""
    denial = negated(template) or f"It is not true that {mid_sentence(template)}"
    values = {"{name}": without_underscores(name), "{path}": without_underscores(path)}

    def filled(sentence: str) -> str:
        return re.sub(r"\{name\}|\{path\}", lambda placeholder: values[placeholder[0]], sentence)

    return filled(template), filled(denial)


def _noun_phrase(name: str, among_headings: bool) -> str | None:
    """What can follow "is", or None where the name does not fit there."""
    words = _words(name)
    head = head_noun(words)
    is_heading = among_headings and not name.islower()
    if words.split()[0] in ("a", "an", "the"):
        return None if is_heading else words
    if _TOPIC.fullmatch(head) and not _COUNTED_IN_ING.fullmatch(head) and head not in MASS_NOUNS:
        return None
    first, *joined = _JOINER.split(words)
    if joined and head_noun(first) == first.lower().strip().rpartition(" ")[2]:  # Not so in "bag of nuts and bolts".
        telling = first if "(" in words else joined[-1]
        if is_plural(telling) != is_plural(words):
            return None
    if is_plural(words):
        return f"one of the {words}"  # A guess at the singular is often wrong.
    if head in MASS_NOUNS or _GOODS.fullmatch(head):
        return None if is_heading and joined else words
    return None if is_heading else f"{article(words)} {words}"


def _words(name: str) -> str:
    """`StringInstrument` and `String_Instrument` as "string instrument". `DNA` keeps its capitals."""
    words = without_underscores(_WORD_BREAK.sub(" ", name)).split()
    return " ".join(word.lower() if word.istitle() or word.capitalize() == word else word for word in words)
