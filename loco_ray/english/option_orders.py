"""The orders in which a question's options mean the same."""

import re
from collections.abc import Sequence

_ABOVE = re.compile(
    r"\b(?:of the|the|all|none|both|neither)(?: \w+)? (?:above|preceding|foregoing)"
    r"\W*(?:$|(?:are|is|options|answers)\b)",
    re.IGNORECASE,
)
_THE_OTHERS = re.compile(
    r"\b(?:all|none|both|neither|any|either)(?: one)? of (?:these|those|them|the (?:above|below|following|others?|"
    r"options|choices|answers))\b|^\W*(?:both|neither|all|none|other)(?: (?:are|is) \w+)?\W*$",
    re.IGNORECASE,
)
_LINKS = re.compile(
    r"\b(?:both|n?either|and|n?or|only|but|not|all|of|options?|choices?|answers?|are|is|correct|true|right|above)\b",
    re.IGNORECASE,
)


def rotations(options: Sequence[str]) -> list[tuple[str, ...]]:
    """The given order first. An option that speaks of others stays in place, and so do those that it names."""
    fixed: set[int] = set()
    for place, option in enumerate(options):
        if _ABOVE.search(option):  # What is above it has to stay above it.
            fixed.update(range(place, len(options)))
        elif _THE_OTHERS.search(option):
            fixed.add(place)
        elif named := _places_named(option, len(options)):
            fixed.update(named, [place])
    moving = [place for place in range(len(options)) if place not in fixed]
    orders = []
    for turn in range(len(moving) or 1):
        source = dict(zip(moving, moving[turn:] + moving[:turn], strict=True))
        orders.append(tuple(options[source.get(place, place)] for place in range(len(options))))
    return orders


def _places_named(option: str, count: int) -> set[int]:
    """Those of A and C, for "both A and C" or "(a), (c)"."""
    words = re.findall(r"\w+", _LINKS.sub(" ", option).lower())
    places = {ord(word) - ord("a") if len(word) == 1 else -1 for word in words}
    is_a_list = len(words) > 1 or _LINKS.search(option)
    return places if is_a_list and places <= set(range(count)) else set()
