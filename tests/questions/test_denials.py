import random
import re

import pytest

from loco_ray.english.denials import wide_phrasing
from loco_ray.english.phrasing import Phrasing
from loco_ray.english.templates import Wording
from loco_ray.evaluation.forms import held_out_forms

OWL = [Wording("{x} is a bird.", "{x} is not a bird.")]


def test_a_frame_goes_around_the_sentence():
    phrasing = Phrasing(affirming="That ... is a fact.", denying="Some say that ..., but they are wrong.")
    assert phrasing.of(OWL) == ("That {x} is a bird is a fact.", "Some say that {x} is a bird, but they are wrong.")


@pytest.mark.parametrize(
    "wording",
    [
        *OWL,
        Wording("{x} has wings.", "{x} does not have wings."),
        Wording("{x} can fly.", "{x} cannot fly."),
        Wording("{x} is warm.", "{x} is not warm."),
        Wording("{x} eats mice.", "{x} does not eat mice."),
    ],
)
def test_no_sentence_both_affirms_and_denies_and_none_is_held_out(wording):
    draw = random.Random(0)
    affirmed, denied = map(set, zip(*(wide_phrasing(draw).of([wording]) for _ in range(20_000)), strict=True))
    assert len(denied) > 300
    assert not affirmed & denied
    forms = [form for is_test in (False, True) for form in held_out_forms(is_test, is_wide=True).items()]
    assert not {text for _, form in forms if not form.prompt for text in form.phrasing.of([wording])} & (
        affirmed | denied
    )
    marks = re.compile(r"^What |^If |\?|has been|, which|turns out|one of the things")
    assert all(marks.search(text) for name, form in forms if "new-" in name for text in form.phrasing.of([wording]))
    assert not list(filter(marks.search, affirmed | denied))
