"""Word forms from lemminflect's dictionary. Words that it lacks, or that it finds ambiguous, give None."""

from functools import lru_cache

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.templates import article

ZERO_PLURALS = word_set("aircraft bison cod deer fish moose offspring salmon series sheep species trout")
_SINGULARS = {"people": "person", "leaves": "leaf", "lives": "life", "men": "man", "women": "woman"}
# Their singulars mean something else, or do not exist.
_PLURAL_ONLY = word_set(
    "arms clothes customs data glasses goods jeans media pants premises savings scissors shorts trousers"
)


@lru_cache(maxsize=65536)
def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    from lemminflect import getAllLemmas

    return getAllLemmas(word)


@lru_cache(maxsize=65536)
def _forms(lemma: str, tag: str) -> tuple[str, ...]:
    from lemminflect import getInflection

    return getInflection(lemma, tag, inflect_oov=False)


def parts_of_speech(word: str) -> set[str]:
    return set(_lemmas(word.lower()))


def verb_lemma(word: str, tag: str) -> str | None:
    lemmas = _lemmas(word).get("VERB", ()) if word.islower() else ()
    if tag in ("VB", "VBP"):
        return word if word in lemmas else None
    fitting = [lemma for lemma in lemmas if word in _forms(lemma, tag)]
    if len(fitting) > 1 and word.endswith("s") and word[:-1] in fitting:
        return word[:-1]
    return fitting[0] if len(fitting) == 1 else None


def verb_form(lemma: str, tag: str) -> str | None:
    if tag == "VBP":
        return lemma
    # Their forms depend on the sense.
    if tag in ("VBD", "VBN") and lemma in ("bear", "bid", "hang", "lie", "ring", "shine", "wind"):
        return None
    return next((form for form in _forms(lemma, tag) if form.isalpha()), None)


def comparative(adjective: str) -> str | None:
    if "ADJ" not in parts_of_speech(adjective) or adjective in ("far", "little", "many", "much", "well"):
        return None
    form = next(iter(_forms(adjective, "JJR")), None)
    return form or f"more {adjective}"


def singular(noun: str) -> str | None:
    if noun in ZERO_PLURALS or (len(noun) == 1 and noun.isupper()):
        return noun
    if noun in _SINGULARS:
        return _SINGULARS[noun]
    if noun in _PLURAL_ONLY:
        return None
    lemmas = [lemma for lemma in _lemmas(noun).get("NOUN", ()) if lemma != noun]
    return lemmas[0] if len(lemmas) == 1 else None


def with_article(nominal: str) -> str | None:
    """None where the article is in doubt: an abbreviation may be spelt out or said as a word."""
    if not nominal[0].isalpha() or (nominal[0] in "FHLMNRSX" and nominal.replace("-", " ")[:2].isupper()):
        return None
    return f"{article(nominal)} {nominal}"
