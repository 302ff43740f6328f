"""A wide range of ways to deny a sentence, each beside an affirmation that looks like it.

Clefts ("What is false is that") and conditions ("If you think that") are missing on purpose: evaluation holds them out.
"""

import random

from loco_ray.english.phrasing import Phrasing, Verbs, own_phrasing, varied_phrasing
from loco_ray.english.templates import Wording

# Affirming, then denying. The sentence goes at the dots, or else at the end.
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
_USUAL_SHARE, _VERB_SHARE = 0.25, 0.25


def wide_phrasing(draw: random.Random) -> Phrasing:
    """Both sentences of a pair have one construction, so that only its meaning tells them apart."""
    if (chance := draw.random()) < _USUAL_SHARE:
        return varied_phrasing(draw)
    if chance < _USUAL_SHARE + _VERB_SHARE:
        verbs = Verbs(**{kind: Wording(*draw.choice(pairs)) for kind, pairs in _VERBS.items()})
        return own_phrasing(draw)._replace(verbs=verbs)
    affirming, denying = draw.choice(_FRAMES)
    return own_phrasing(draw)._replace(affirming=affirming, denying=denying)
