"""Where sentences end, and which of them depend on their neighbours, with no parser."""

import re
from functools import lru_cache

_POSSIBLE_END = re.compile(r"""[.!?]+["'\u201d\u2019)\]]* (?=\S)""")
_NEVER_LAST = re.compile(r"\b(Mr|Mrs|Ms|Dr|Prof|Rev|Gen|Sen|Capt|Mt|vs|cf|approx|e\.g|i\.e)$")
_NUMBERING = re.compile(r"\b(No|Nos|Fig|Vol|Ch|pp?)$", re.IGNORECASE)
# These end a sentence only where the next word shows it. An initial is a letter that opens or continues a name.
_SOMETIMES_LAST = re.compile(
    r"(\b(St|Jr|Sr|Inc|Ltd|Co|Corp|Bros|etc|Ph\.D|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|Mon|Tues|Wed|Thurs|Fri)"
    r"|\b([A-Za-z]\.)+[A-Za-z]|(^|\b[A-Z]\w*\.? )[A-Z])$"
)
_OPENER = re.compile(
    r"(The|An?|If|All|Every\w*|Each|Some\w*|Any\w*|No|None|Nothing|Nobody|Not|Neither|Either|Exactly|At|Only|There"
    r"|It|He|She|They|This|These|When\w*|Unless|[A-Z])\s"
)

_PRONOUN = re.compile(r"\b(he|him|his|she|hers?|it|its|they|them|theirs?)\b", re.IGNORECASE)
_BINDER = re.compile(r"\b(some|any|every)(thing|one|body)\b|^if (an?|people) ", re.IGNORECASE)
_POINTS_ELSEWHERE = re.compile(
    r"^(that|then|so|but|however|therefore|thus|otherwise|both are)\b"
    r"|\b(this|these|those(?! who| that)|such(?! as)|former|latter|another|the (others?|rest|same))\b",
    re.IGNORECASE,
)


def split_sentences(text: str) -> list[str]:
    """A line break always ends a sentence. The stops of "Mr. Li", "No. 9", "Ann J. Lee" and "3.5" do not."""
    sentences = []
    for line in filter(None, (" ".join(line.split()) for line in text.splitlines())):
        start = 0
        for end in _POSSIBLE_END.finditer(line):
            if _ends_sentence(line[max(start, end.start() - 40) : end.start()], end[0], line[end.end() :][:20]):
                sentences.append(line[start : end.end() - 1])
                start = end.end()
        sentences.append(line[start:])
    return sentences


@lru_cache(4096)
def leans_on_context(sentence: str) -> bool:
    """Whether a word may refer to another sentence. The "it" of "If something ... then it" does not."""
    pronoun = _PRONOUN.search(sentence)
    return bool(_POINTS_ELSEWHERE.search(sentence) or (pronoun and not _BINDER.search(sentence[: pronoun.start()])))


def _ends_sentence(before: str, mark: str, after: str) -> bool:
    if mark != ". ":
        return not after[0].islower()
    if _NEVER_LAST.search(before) or (after[0].isdigit() and _NUMBERING.search(before)):
        return False
    return bool(_OPENER.match(after)) or not _SOMETIMES_LAST.search(before)
