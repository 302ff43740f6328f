"""Enough English to name a subject and to negate a simple sentence, with no parser."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from loco_ray.english.sentences import split_sentences

SUBJECT = "{x}"
OBJECT = "{y}"
NOT_TRUE = "It is not true that"
_KEPT_SENTENCES = 2**14


class Wording(NamedTuple):
    """One way to say a predicate, and to deny it."""

    text: str
    negated: str


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MASS_NOUNS = _words("""
    advice air alcohol architecture art bark beef blood bread butter candy carbon cheese classical clay cloth clothing
    coal coffee copper cotton dna earth electricity energy equipment exercise fiber fire flesh flour foliage food fuel
    fur furniture gas gasoline gear glass gold grass gravel hair hardware helium honey horsemeat hydrogen ice
    information iron jewelry juice keratin land learning leather life livestock luggage mass matter meat medicine metal
    milk milt money mud music nitrogen nourishment oil oxygen paper pasta petrol plankton plastic pork poultry protein
    rain rice salt sand seafood seaweed silicon silk silver smoke snow soda software soil soup steam steel stock sugar
    tea transportation vegetation vermin water weather wheat wildlife wine wood wool yoghurt yogurt
""")
_IRREGULAR_PLURALS = _words("""
    algae alibis bacteria bikinis cattle children emus feet fungi geese gurus khakis kiwis men menus mice people rabbis
    safaris skis taxis teeth tutus women
""")
_SINGULARS_IN_S = _words("atlas canvas gas lens means news pancreas rhinoceros series species")
_DETERMINERS = _words("""
    a an the this that these those my your his her its it's our their some any no each every all both another many
    much few fewer several more most lots one two three four five six seven eight nine ten hundreds thousands millions
""")
_ENDS_HEAD = _words("of in on at to for from with without by that which who where when while than and or containing")
_VOWEL_SOUND = re.compile(
    r"hour|honest|hono|heir|[fhlmnrsx]-|(?!eu|ewe|uni(?![nmd])|unani|ukr|u[bkrstv][aeiou]|one\b|once)[aeiou]"
)
_ABBREVIATION = re.compile(r"[A-Z][A-Z\d]{1,3}s?\b")
# A consonant's name opens with a vowel only where the letters are spelt out: "an LCD", but "a RAM module".
_SPELT_WITH_VOWEL = re.compile(r"[AEIO]|[FHLMNRSX](?:[^\WAEIOUY]*|[^\WAEIOUY]?[AI])s?\b|SUV|LED|SEO|HDMI")

_AUXILIARY_NEGATIONS = {
    **{verb: f"{verb} not" for verb in ("is", "are", "was", "were", "will", "would", "could")},
    "can": "cannot",
}
_PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do", "isn": "aren", "doesn": "don"}
_NOT_VERBS = _words("always sometimes perhaps thus as its his this us unless plus")
# Under these, a "not" beside the verb is ambiguous or denies something else than the whole sentence.
_SCOPE_TRAPS = re.compile(
    r"\b(and|but|if|unless|because|either|neither|nor|not|no|never|none|cannot|only|also|still|already|some\w*"
    r"|nothing|nobody|nowhere|any\w*|both|hardly|scarcely|barely|always|often|usually|rarely|seldom|probably|possibly"
    r"|several|few|every\w*|all|most|many|each|could have)\b|n't|[,;:?]|[.!] ",
    re.IGNORECASE,
)
# A last word in -s is taken for a noun, unless only a verb or "is" and one word come before it.
_SECOND_VERB = re.compile(
    r"\b(?:and|or|but) (?:(?:is|are|was|were|has|can|will|[wc]ould|must|may|sh(?:all|ould))\b|\w+(?<!s)s \w"
    r"|\w+[^e]ed (?:an?|the)\b)|^(?:is )?\w+ (?:and|or|but) \w+(?<!s)s\b"
)
_PERFECT = re.compile(
    r"been|got|had|made|done|gone|seen|won|lost|built|run|come|become|begun|left|kept|slept|found|met|sent|spent|held"
    r"|told|sold|read|heard|put|set|cut|hit|fed|led|sung|swum|drunk|quit|shut|split|spread|hurt|let|felt|dealt|meant"
    r"|struck|stuck|sunk|shrunk|hung|sat|shot|fled|bred|lent|bent|burnt|learnt|gotten|\w*(?:gone|stood|held|done)"
    r"|\w*(?:agreed|guaranteed|freed)|\w+(?:[^e]ed|aid|[ao]ught|[dklstvz]en|[ao]wn|orn)"
)
_ADVERB = re.compile(r"\w+ly|just|ever|since|long|now|once|twice|yet")
_SUBJECTS_VERB = re.compile(r"((?:^|\bthat )\{x\} (?:really |clearly )?)(\w+)")
_OBJECT_HELD, _BRACES_HELD = "\ufdd0\ufdd1"  # Code points that no text may hold.
_CLAUSES = (
    re.compile(r"((?:The |This |An? )?\{x\}|It|He|She) (\w+)(.*)"),
    # Where the subject's end is not marked, only a verb that cannot be a noun shows it.
    re.compile(r"((?:The|This) [\w-]+(?: [\w-]+)??|[A-Z]\w+) (is|are|was|were|can|will|has)\b(.*)"),
)


@lru_cache(4096)
def is_plural(phrase: str) -> bool:
    head = head_noun(phrase)
    regular = head.endswith("s") and not head.endswith(("ss", "us", "is", "ics", "'s")) and head not in _SINGULARS_IN_S
    return regular or head in _IRREGULAR_PLURALS


@lru_cache(4096)
def with_article(phrase: str) -> str:
    """'an albatross', but 'water', 'four legs' and 'Rex': capitals and digits mark a name."""
    words = phrase.split()
    counted = len(words) > 1 and words[0] in _DETERMINERS and not words[1].endswith("ed")
    is_common = re.fullmatch(r"[^\W\d]+(?:[ '-][^\W\d]+)*", phrase) and phrase.islower()
    if not is_common or counted or head_noun(phrase) in MASS_NOUNS or is_plural(phrase):
        return phrase
    return f"{article(phrase)} {phrase}"


def article(phrase: str) -> str:
    """Either "a" or "an", by the sound that the phrase opens with."""
    vowel = _SPELT_WITH_VOWEL.match(phrase) if _ABBREVIATION.match(phrase) else _VOWEL_SOUND.match(phrase.lower())
    return "an" if vowel else "a"


def without_underscores(name: str) -> str:
    return " ".join(name.replace("_", " ").split()) or name


def fill(template: str, subject: str, wording: str | None = None) -> str:
    """Put a subject in a sentence: as `wording` where that is given, and otherwise with the article it needs."""
    if SUBJECT not in template:
        return template
    return _filled(template, "" if wording else without_underscores(subject), wording)


@lru_cache(_KEPT_SENTENCES)  # Texts all go by one wording, and so share their sentences.
def _filled(template: str, bare: str, wording: str | None) -> str:
    has_article = re.search(r"\b(an?|the|this|every|each) \{x\}", template, re.IGNORECASE)
    phrase = wording or (bare if has_article else with_article(bare))
    if has_article:
        template = re.sub(r"\b([Aa])n?(?= \{x\})", r"\1" + article(phrase)[1:], template)
    if not wording and bare.islower() and is_plural(bare):
        template = _SUBJECTS_VERB.sub(lambda found: found[1] + _plural_verb(found[2]), template)
    if template.startswith(SUBJECT) and phrase.split()[0].islower():
        return phrase[0].upper() + phrase[1:] + template.removeprefix(SUBJECT).replace(SUBJECT, phrase)
    return template.replace(SUBJECT, phrase)


def fill_pair(template: str, names: Sequence[str], wordings: Mapping[str, str]) -> str:
    """As `fill`, for a subject and an object. A name that holds a placeholder stays text."""
    subject, other = names
    half = fill(template.replace(OBJECT, _OBJECT_HELD), subject, wordings.get(subject))
    half = half.replace(SUBJECT, _BRACES_HELD).replace(_OBJECT_HELD, SUBJECT)
    return fill(half, other, wordings.get(other)).replace(_BRACES_HELD, SUBJECT)


def wrapped(sentence: str, opening: str) -> str | None:
    """The sentence behind words such as "It is false that". None for a question, and for several sentences."""
    if "?" in sentence or len(split_sentences(sentence)) > 1:
        return None
    return f"{opening} {mid_sentence(sentence)}"


def negated(sentence: str) -> str | None:
    """The sentence that denies this one, or None where a rule of thumb could get it wrong."""
    clause = next(filter(None, (pattern.fullmatch(sentence) for pattern in _CLAUSES)), None)
    if not clause or _SCOPE_TRAPS.search(sentence):
        return None
    subject, verb, rest = clause.groups()
    if has_second_verb(verb + rest):
        return None
    if verb in _AUXILIARY_NEGATIONS:
        return f"{subject} {_AUXILIARY_NEGATIONS[verb]}{rest}"
    following = re.findall(r"\w+", rest)
    if verb == "has":
        return f"{subject} does not have{rest}" if is_possession(rest) else None
    base = _base_form(verb)
    is_noun = following and following[0] in _AUXILIARY_NEGATIONS
    return f"{subject} does not {base}{rest}" if base and not is_noun else None


def has_second_verb(predicate: str) -> bool:
    """As in "is exempt or pays tax"."""
    return bool(_SECOND_VERB.search(predicate))


def is_possession(after_has: str) -> bool:
    """False where it may be a perfect tense: "has webbed feet" and "has laid eggs" look alike."""
    words = re.findall(r"\w+", after_has)
    first = next((word for word in words if not _ADVERB.fullmatch(word)), "".join(words[-1:]))
    return bool(first) and not _PERFECT.fullmatch(first)


def denial(sentence: str, subject: str = "") -> str:
    """Denies any finished sentence: at its verb where that is safe, and otherwise from the front."""
    opening = subject and re.match(
        rf"((An?|The) )?{re.escape(without_underscores(subject))}\b", sentence, re.IGNORECASE
    )
    if opening and not is_plural(subject) and (template := negated(SUBJECT + sentence[opening.end() :])):
        return template.replace(SUBJECT, opening[0], 1)
    return negated(sentence) or f"{NOT_TRUE} {mid_sentence(sentence)}"


def mid_sentence(sentence: str) -> str:
    return re.sub(r"^(An?|The|This|It|There|If|All|Some|No|Every)\b", lambda word: word[0].lower(), sentence)


def _plural_verb(verb: str) -> str:
    return _PLURAL_VERBS.get(verb) or _base_form(verb) or verb


def _base_form(verb: str) -> str | None:
    if not verb.endswith("s") or verb.endswith("ss") or verb in _NOT_VERBS or not verb.islower():
        return None
    if verb.endswith("ies") and len(verb) > 4:
        return verb[:-3] + "y"
    return verb[:-2] if re.search(r"((?<!\ba)(?<!ca)ch|sh|ss|x|zz|[gd]o|echo|focus)es$", verb) else verb[:-1]


def head_noun(phrase: str) -> str:
    words = phrase.lower().split() or [""]
    end = next((index for index, word in enumerate(words) if index and word in _ENDS_HEAD), len(words))
    return words[end - 1]
