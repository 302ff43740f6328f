"""Whether the opposite of "older" is "younger" or "newer"."""

import re

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.inflection import singular
from loco_ray.english.symmetry.grammar.phrases import NounPhrase
from loco_ray.english.symmetry.grammar.words import NAMES, NOUNS

_LIVING = word_set(
    """actor animal aunt author baby bear bird boy brother cat chef child cook cousin cow daughter doctor dog driver
    duck eagle elephant farmer father fish fox friend girl goat hen horse husband judge king kitten lady lawyer lion
    manager monkey mother mouse nephew niece nurse oak owl parent patient person pig pilot pine player professor pupil
    puppy queen rabbit sheep singer sister soldier son squirrel student surgeon teacher tiger tree twin uncle wife wolf
    worker writer"""
)
_PERSON = re.compile(r"\w*man|\w{3,}(?:ist|cian)|grand(?:father|mother|son|daughter|child|parent)")
_MADE = word_set(
    """bag barn bed bicycle bike boat book boot box bridge building bus cabin camera car cart castle chair church clock
    coat computer convertible cottage desk dress edition engine factory fence film garage guitar hat hatchback hospital
    hotel house jacket lamp laptop library limousine machine map mill minivan model motorcycle museum painting phone
    piano plane printer road roof school sedan shed ship shirt shoe shop ski sofa song stadium station statue table
    taxi television tool tower tractor train truck van vehicle version violin wagon wall watch"""
)


def opposite_of_older(*compared: NounPhrase) -> str | None:
    """None where no noun shows it, or they disagree. A bare name is taken for a person's."""
    answers = set()
    for phrase in compared:
        before_of = phrase.words[: next((i for i, word in enumerate(phrase.words) if word.key == "of"), None)]
        head = next((word for word in reversed(before_of) if word.tag in NOUNS), None)
        noun = (singular(head.key) or head.key) if head else ""
        if noun in _MADE and not phrase.is_short_name:
            answers.add("newer")
        elif noun in _LIVING or _PERSON.fullmatch(noun) or all(word.tag in NAMES for word in phrase.words):
            answers.add("younger")
    return answers.pop() if len(answers) == 1 else None
