"""One verb and what follows it: agreement, negation and do-support."""

from dataclasses import dataclass, replace

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.inflection import verb_form, verb_lemma, with_article
from loco_ray.english.symmetry.grammar.phrases import ANAPHORS, SCOPED, is_nominal, singular_nominal
from loco_ray.english.symmetry.grammar.words import FINITE, RELATIVES, Words, has, has_tag, spell

_BE = {"is": False, "are": False, "was": True, "were": True}
_DO = {"does": False, "do": False, "did": True}
_HAVE = {"has": False, "have": False, "had": True}
# "Does not want to go" is heard as "wants not to go", which is more than a denial.
_NEGATION_RAISERS = word_set("appear believe expect intend need plan seem suppose think want wish")


@dataclass(frozen=True)
class Predicate:
    verb: str  # The lemma of the finite verb; under do-support, of the main verb.
    rest: str
    words: Words = ()  # What `rest` was read from.
    auxiliary: bool = False  # Whether "not" follows the verb itself.
    past: bool = False
    negated: bool = False

    def say(self, plural: bool | None) -> str | None:
        verb = self._finite(plural)
        return f"{verb} {self.rest}".strip() if verb else None

    def _finite(self, plural: bool | None) -> str | None:
        if self.verb in ("can", "will"):
            return {"can": "cannot", "will": "will not"}[self.verb] if self.negated else self.verb
        if plural is None and (self.verb == "be" or not self.past):
            return None
        tag = "VBD" if self.past else "VBP" if plural else "VBZ"
        if self.verb == "be":
            form: str | None = (("is", "are"), ("was", "were"))[self.past][bool(plural)]
        elif self.negated and not self.auxiliary:
            return f"{verb_form('do', tag)} not {self.verb}"
        else:
            form = verb_form(self.verb, tag)
        return f"{form} not" if form and self.negated else form

    @property
    def is_plain(self) -> bool:
        """Whether nothing in it takes scope, so that adding or removing "not" denies exactly it."""
        if has(self.words, SCOPED | {"and", "or", ",", "(", "as", "more", "less"} - self._comparison_words()):
            return False
        if self.verb in _NEGATION_RAISERS and has_tag(self.words, {"TO", "VB", *FINITE}):
            return False
        # "Does not own two cars" may mean that two cars are not owned.
        counts = zip(self.words, self.words[1:], strict=False)
        return not any(left.tag == "CD" and right.tag in ("NNS", "JJ") for left, right in counts)

    def _comparison_words(self) -> set[str]:
        return {"more", "less"} if has(self.words, {"than"}) else set()

    @property
    def is_adjective(self) -> bool:
        return self.verb == "be" and is_adjective(self.words)

    @property
    def noun(self) -> str | None:
        """The "sports car" of "is a sports car"."""
        return spell(self.words[1:]) if self.verb == "be" and is_indefinite(self.words) else None

    def denied(self) -> "Predicate | None":
        return replace(self, negated=not self.negated) if self.is_plain else None

    def of_one(self) -> "Predicate | None":
        """What a predicate of a plural subject says of each one: "are birds" gives "is a bird"."""
        if has(self.words, ANAPHORS | {"themselves", "each", "together", "different", "alike", "similar", "equal"}):
            return None
        if not has_tag(self.words, {"NNS", "NNPS"}):
            names_a_class = is_nominal(self.words) or has_tag(self.words[:1], {"NN", "DT"})
            return None if self.verb == "be" and names_a_class and not self.words[0].is_letter else self
        # In "dogs have tails" each has one, and in "dogs have legs" several: only the copula is safe.
        nominal = (
            singular_nominal(self.words) if self.verb == "be" and self.words[0].tag not in ("VBG", "VBN") else None
        )
        rest = nominal and with_article(nominal)
        return replace(self, rest=rest) if rest else None


def is_adjective(words: Words) -> bool:
    hyphenated = len(words) == 3 and words[1].text == "-" and words[2].tag in ("JJ", "VBN")
    return (hyphenated or (len(words) == 1 and words[0].tag == "JJ")) and not has(words, SCOPED | ANAPHORS)


def is_indefinite(words: Words) -> bool:
    return len(words) > 1 and words[0].text in ("a", "an") and is_nominal(words[1:])


def shown_number(words: Words) -> bool | None:
    """Whether the verb that begins these words shows a plural subject."""
    verb = words[0]
    if verb.key in ("was", "were"):
        return verb.key == "were"
    return {"VBZ": False, "VBP": True}.get(verb.tag)


def read_predicate(words: Words) -> Predicate | None:
    if not words or words[0].tag not in FINITE:
        return None
    first = words[0]
    negated = len(words) > 1 and words[1].key == "not"
    rest = words[1 + negated :]
    # A second verb with no "that" before it means that the first was misread: "the tune Ben hums is sad".
    second = next((place for place, word in enumerate(rest) if word.tag in FINITE), None)
    if second is not None and not has(rest[:second], RELATIVES):
        return None
    is_perfect = first.key in _HAVE and bool(rest) and rest[0].tag == "VBN" and first.dep.startswith("aux")
    if first.key in _BE or first.key in ("can", "will") or is_perfect:
        verb = "be" if first.key in _BE else "have" if is_perfect else first.key
        past = _BE.get(first.key, False) or _HAVE.get(first.key, False)
        # With nothing after it, the verb stands for one said earlier.
        return Predicate(verb, spell(rest), rest, True, past, negated) if rest else None
    if first.key in _DO and negated:
        lemma = verb_lemma(rest[0].text, "VB") if rest and rest[0].tag != "RB" else None
        return Predicate(lemma, spell(rest[1:]), rest[1:], False, _DO[first.key], True) if lemma else None
    if first.tag == "MD" or negated or (rest and not first.space):
        return None
    if first.key in _DO | _HAVE and (not rest or has_tag(rest[:1], {"VB", "VBN", "RB", "TO"})):
        return None
    lemma = verb_lemma(first.text, first.tag)
    return Predicate(lemma, spell(rest), rest, False, first.tag == "VBD") if lemma and lemma != "be" else None
