"""The table of converse relations."""

from collections.abc import Mapping

from loco_ray.errors import InputError

_PAIRS = {
    "taller than": "shorter than",
    "heavier than": "lighter than",
    "older than": "younger than",
    "bigger than": "smaller than",
    "faster than": "slower than",
    "higher than": "lower than",
    "stronger than": "weaker than",
    "richer than": "poorer than",
    "hotter than": "colder than",
    "louder than": "quieter than",
    "wider than": "narrower than",
    "thicker than": "thinner than",
    "deeper than": "shallower than",
    "wetter than": "drier than",
    "cleaner than": "dirtier than",
    "better than": "worse than",
    "earlier than": "later than",
    "greater than": "less than",
    "more expensive than": "cheaper than",
    "before": "after",
    "above": "below",
    "in front of": "behind",
    "north of": "south of",
    "east of": "west of",
    "left of": "right of",
    "to the north of": "to the south of",
    "to the east of": "to the west of",
    "to the left of": "to the right of",
    "a parent of": "a child of",
    "a grandparent of": "a grandchild of",
    "an ancestor of": "a descendant of",
    "an employer of": "an employee of",
    "a predecessor of": "a successor of",
    "a subset of": "a superset of",
    "superior to": "inferior to",
}
# Their converses already lead back to another phrase.
_ONE_WAY = {
    "longer than": "shorter than",
    "larger than": "smaller than",
    "newer than": "older than",
    "quicker than": "slower than",
    "warmer than": "colder than",
}
_SYMMETRIC = (
    "a cousin of",
    "a neighbor of",
    "a neighbour of",
    "a sibling of",
    "adjacent to",
    "different from",
    "equal to",
    "married to",
    "next to",
    "parallel to",
)
# Of things, "shorter" is also the converse of "longer", and "lighter" of "darker".
_OF_PEOPLE_ONLY = frozenset({"shorter than", "lighter than"})


class Converses:
    def __init__(self, extra: Mapping[str, str] | None = None) -> None:
        own: dict[str, str] = {}
        for pair in (extra or {}).items():
            if not all(isinstance(phrase, str) and phrase.strip() for phrase in pair):
                raise InputError(f"A converse pair needs two phrases, such as 'above': 'below'; got {pair!r}.")
            left, right = (" ".join(phrase.split()).removeprefix("is ") for phrase in pair)
            own[left] = right
        own = {right: left for left, right in own.items()} | own
        built_in = _PAIRS | {right: left for left, right in _PAIRS.items()} | _ONE_WAY
        self.table = built_in | {phrase: phrase for phrase in _SYMMETRIC} | own
        self.of_people_only = _OF_PEOPLE_ONLY - own.keys()
        self.own = frozenset(own)
