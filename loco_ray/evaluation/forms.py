"""The ways of asking that training never sees."""

from typing import NamedTuple

from loco_ray.config.model import PromptFormat
from loco_ray.config.prompt_formats import chat_turn
from loco_ray.english.phrasing import AS_WRITTEN, Phrasing, Verbs
from loco_ray.english.templates import Wording


class Form(NamedTuple):
    phrasing: Phrasing = AS_WRITTEN
    prompt: PromptFormat | None = None
    """None for the job's own."""


CHAT_QUESTION = "chat-question"

_TEST_VERBS = Verbs(
    is_a=Wording("is a kind of {rest}", "is not a kind of {rest}"),
    has=Wording("really has {rest}", "lacks {rest}"),
    can=Wording("has the capacity to {rest}", "is unable to {rest}"),
    is_=Wording("is truly {rest}", "is not at all {rest}"),
    does=Wording("does actually {rest}", "does not actually {rest}"),
)
_TEST = {
    "reworded": Form(Phrasing(verbs=_TEST_VERBS)),
    "wrapped": Form(Phrasing(affirming="It is certain that", denying="It is false that")),
    CHAT_QUESTION: Form(prompt=chat_turn("Quick question: {question} Just say yes or no.")),
    "chat-claim": Form(prompt=chat_turn("A friend told me: {statement} Was that true or false?", "True", "False")),
}

_VALIDATION_VERBS = Verbs(
    is_a=Wording("is a sort of {rest}", "is not a sort of {rest}"),
    has=Wording("clearly has {rest}", "is devoid of {rest}"),
    can=Wording("has the power to {rest}", "is powerless to {rest}"),
    is_=Wording("is plainly {rest}", "is in no way {rest}"),
    does=Wording("does clearly {rest}", "clearly does not {rest}"),
)
_VALIDATION = {
    "reworded": Form(Phrasing(verbs=_VALIDATION_VERBS)),
    "wrapped": Form(Phrasing(affirming="It is clear that", denying="It is incorrect that")),
    CHAT_QUESTION: Form(prompt=chat_turn("I was wondering. {question} Respond with yes or no.")),
    "chat-claim": Form(prompt=chat_turn("Check this claim for me. {statement} Say true or false.", "True", "False")),
}


# Whole constructions, of which no training has any. The forms above have near copies there.
_TURNS_OUT = Verbs(
    is_a=Wording("turns out to be {article} {rest}", "turns out not to be {article} {rest}"),
    has=Wording("turns out to have {rest}", "turns out not to have {rest}"),
    can=Wording("turns out to be able to {rest}", "turns out not to be able to {rest}"),
    is_=Wording("turns out to be {rest}", "turns out not to be {rest}"),
    does=Wording("turns out to {rest}", "turns out not to {rest}"),
)
_ONE_OF = Verbs(
    *(
        Wording(f"is one of the things that {verb} {{rest}}", f"is none of the things that {verb} {{rest}}")
        for verb in ("count as {article}", "have", "can", "are", "do")
    )
)
_TEST_CONSTRUCTIONS = {
    "cleft": Phrasing(affirming="What is true is that", denying="What is false is that"),
    "answered": Phrasing(
        affirming="Could it be that ...? Yes, it could.", denying="Could it be that ...? No, it could not."
    ),
    "turns-out": Phrasing(verbs=_TURNS_OUT),
    "passive": Phrasing(affirming="It has been established that", denying="It has been disproven that"),
}
_VALIDATION_CONSTRUCTIONS = {
    "condition": Phrasing(
        affirming="If you think that ..., you have it right.", denying="If you think that ..., you have it wrong."
    ),
    "which": Phrasing(
        affirming="They tell me that ..., which is so.", denying="They tell me that ..., which isn't so."
    ),
    "one-of": Phrasing(verbs=_ONE_OF),
}


def held_out_forms(is_test: bool = True, is_wide: bool = False) -> dict[str, Form]:
    """The test split has forms of its own, so that choosing settings on another split cannot fit them."""
    forms, constructions = (_TEST, _TEST_CONSTRUCTIONS) if is_test else (_VALIDATION, _VALIDATION_CONSTRUCTIONS)
    return forms | {f"new-{name}": Form(phrasing) for name, phrasing in constructions.items() if is_wide}
