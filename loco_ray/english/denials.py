"""A wide range of ways to deny a sentence, each beside an affirmation that looks like it.

Evaluation holds these constructions out, so they are missing on purpose: clefts ("What is false is that"), conditions,
questions that answer themselves, passive reports, "which" after a sentence, and the verbs "turns out" and "is one of".
"""

import random

from loco_ray.english.phrasing import Phrasing, Verbs, own_phrasing, varied_phrasing
from loco_ray.english.templates import Wording

# Words for the braces of a frame, between commas: those that affirm, then those that deny.
_ADJECTIVES = (
    "true, right, correct, accurate, factual, obvious, evident, undeniable, indisputable, unquestionable, quite true, "
    "perfectly right, not untrue, not wrong, beyond doubt",
    "untrue, wrong, inaccurate, erroneous, absurd, bogus, ridiculous, impossible, inconceivable, not true, not right, "
    "not correct, hardly true, never true, far from true, anything but true, not remotely true, simply not so",
)
_VERDICTS = (
    f"{_ADJECTIVES[0]}, valid, sound, well founded, justified, a fact, the truth, not false, no mistake",
    f"{_ADJECTIVES[1]}, false, false, incorrect, mistaken, invalid, unfounded, baseless, a lie, nonsense, a myth",
)
_NOUNS = (
    "a fact, the truth, common knowledge, a certainty, a plain truth, a matter of record, no lie, not a myth",
    "a lie, a myth, a falsehood, a fiction, a fallacy, an error, a fabrication, an illusion, rubbish, nonsense, "
    "not a fact, contrary to fact, at odds with the facts, the opposite of the truth",
)
_ATTITUDES = (
    "agree, accept, confirm, know, affirm, maintain, insist, are sure, do not deny, do not doubt, never dispute",
    "deny, dispute, doubt, disagree, reject the idea, refute the claim, refuse to accept, do not think, don't believe, "
    "would never say, cannot agree",
)
_FINDINGS = (
    "confirms, supports, proves, bears out, agrees with, does not contradict",
    "contradicts, refutes, disproves, rules out, goes against, does not support",
)
_SAYING = (
    "right, correct, accurate, fair, truthful, reasonable, no exaggeration, no mistake",
    "wrong, false, incorrect, misleading, foolish, dishonest, a mistake, a lie, an error",
)
# The sentence goes at the dots, or else at the end.
_OPEN_FRAMES = (
    ("It is {} that", _ADJECTIVES),
    ("It's {} that", _NOUNS),
    ("It is {} that", _NOUNS),
    ("We know it to be {} that", _VERDICTS),
    ("The following is {}:", _VERDICTS),
    ("The claim that ... is {}.", _VERDICTS),
    ("The notion that ... is {}.", _VERDICTS),
    ("That ... is {}.", _VERDICTS),
    ("You may have heard that ...; that is {}.", _VERDICTS),
    ("Some say that ..., and this is {}.", _VERDICTS),
    ("We {} that", _ATTITUDES),
    ("Experts {} that", _ATTITUDES),
    ("The evidence {} the view that", _FINDINGS),
    ("It would be {} to claim that", _SAYING),
    ("To suggest that ... would be {}.", _SAYING),
    ("{} would say that", ("Everyone, Any expert, Anyone honest", "Nobody, No one, No expert, No sane person")),
    ("{}:", ("True, Fact, Correct, Right, No joke", "False, Myth, Wrong, Not true, Untrue")),
    ("{} the idea that", ("Accept, Trust, Believe, Never doubt", "Reject, Dismiss, Forget, Never believe")),
    (
        "{} is it the case that",
        ("Always, Most certainly, Without fail", "Never, In no case, Under no circumstances, On no account"),
    ),
)
_ADVERBS = (
    "always, surely, certainly, obviously, undoubtedly, of course, no doubt, without question, by all means",
    "never, by no means, in no sense, in no respect, at no time, under no circumstances, on no account",
)
_DEGREES = (
    "absolutely, very much, quite simply, nothing if not, nothing other than, unmistakably",
    "hardly, scarcely, nowhere near, not remotely, not in the least, not really, not even, absolutely not, other than",
)
# Affirming, then denying.
_FRAMES = (
    ("It is undeniable that", "It is impossible that"),
    ("It is no myth that", "It is a lie that"),
    ("It is no secret that", "It is a misconception that"),
    ("It is simply true that", "It simply isn't true that"),
    ("It is always the case that", "It is never the case that"),
    ("It is beyond question that", "It is out of the question that"),
    ("It is far from a myth that", "It is far from the truth that"),
    ("It would be correct to say that", "It would be a mistake to say that"),
    ("It makes sense to claim that", "It is nonsense to claim that"),
    ("It cannot be denied that", "It cannot be said that"),
    ("There is no doubt that", "There is no way that"),
    ("There is no denying that", "There is no truth in the idea that"),
    ("Nobody can deny that", "Nobody can truthfully say that"),
    ("One can rightly say that", "One cannot rightly say that"),
    ("We can confirm that", "We can rule out that"),
    ("The facts show that", "The facts disprove that"),
    ("I agree that", "I deny that"),
    ("Make no mistake:", "Do not believe that"),
    ("Not surprisingly,", "In no sense is it true that"),
    ("Without a doubt,", "By no means is it so that"),
    ("The claim that ... is true.", "The claim that ... is false."),
    ("The statement that ... holds.", "The statement that ... does not hold."),
    ("The idea that ... is well founded.", "The idea that ... is mistaken."),
    ("The belief that ... is no error.", "The belief that ... has no basis."),
    ("That ... is a fact.", "That ... is not so."),
    ("To say that ... would be right.", "To say that ... would be wrong."),
    ("Saying that ... is accurate.", "Saying that ... is untrue."),
    ("Anyone who says that ... is correct.", "Anyone who says that ... is mistaken."),
    ("People say that ..., and that is so.", "People say that ..., but that is not true."),
    ("Some think that ..., and they are right.", "Some think that ..., but they are wrong."),
)
# By kind of sentence, as in `Verbs`: affirming, then denying.
_VERBS = {
    "is_a": (
        ("is nothing but {article} {rest}", "is anything but {article} {rest}"),
        ("is no doubt {article} {rest}", "is no {rest}"),
        ("is always {article} {rest}", "is never {article} {rest}"),
        ("qualifies as {article} {rest}", "fails to qualify as {article} {rest}"),
        ("can be called {article} {rest}", "cannot be called {article} {rest}"),
        ("is without question {article} {rest}", "is far from being {article} {rest}"),
        ("is definitely {article} {rest}", "is definitely not {article} {rest}"),
    ),
    "has": (
        ("always has {rest}", "never has {rest}"),
        ("no doubt has {rest}", "is missing {rest}"),
        ("comes with {rest}", "comes without {rest}"),
        ("is known to have {rest}", "is known not to have {rest}"),
        ("never fails to have {rest}", "fails to have {rest}"),
    ),
    "can": (
        ("can always {rest}", "can never {rest}"),
        ("can no doubt {rest}", "can by no means {rest}"),
        ("has what it takes to {rest}", "has no ability to {rest}"),
        ("finds it possible to {rest}", "finds it impossible to {rest}"),
    ),
    "is_": (
        ("is without doubt {rest}", "is far from {rest}"),
        ("is undeniably {rest}", "is in no sense {rest}"),
        ("can be called {rest}", "cannot be called {rest}"),
        ("is definitely {rest}", "is definitely not {rest}"),
    ),
    "does": (
        ("does no doubt {rest}", "does not ever {rest}"),
        ("is known to {rest}", "is known not to {rest}"),
    ),
}


def wide_phrasing(draw: random.Random) -> Phrasing:
    """Both sentences of a pair have one construction, so that only its meaning tells them apart."""
    kinds = {varied_phrasing: 4, _fixed_verbs: 2, _open_verbs: 3, _fixed_frame: 3, _open_frame: 8}
    return draw.choices(list(kinds), list(kinds.values()))[0](draw)


def _fixed_verbs(draw: random.Random) -> Phrasing:
    verbs = Verbs(**{kind: Wording(*draw.choice(pairs)) for kind, pairs in _VERBS.items()})
    return own_phrasing(draw)._replace(verbs=verbs)


def _open_verbs(draw: random.Random) -> Phrasing:
    verbs = Verbs(
        is_a=_filled("is {} {{article}} {{rest}}", draw.choice((_ADVERBS, _DEGREES)), draw),
        has=_filled("{} has {{rest}}", _ADVERBS, draw),
        can=_filled("can {} {{rest}}", _ADVERBS, draw),
        is_=_filled("is {} {{rest}}", draw.choice((_ADVERBS, _DEGREES)), draw),
        does=_filled("does {} {{rest}}", _ADVERBS, draw),
    )
    return own_phrasing(draw)._replace(verbs=verbs)


def _fixed_frame(draw: random.Random) -> Phrasing:
    affirming, denying = draw.choice(_FRAMES)
    return own_phrasing(draw)._replace(affirming=affirming, denying=denying)


def _open_frame(draw: random.Random) -> Phrasing:
    affirming, denying = _filled(*draw.choice(_OPEN_FRAMES), draw)
    return own_phrasing(draw)._replace(affirming=affirming, denying=denying)


def _filled(frame: str, words: tuple[str, str], draw: random.Random) -> Wording:
    return Wording(*(frame.format(draw.choice(side.split(", "))) for side in words))
