import random

from loco_ray.english.denials import wide_phrasing
from loco_ray.english.phrasing import Phrasing
from loco_ray.english.templates import Wording
from loco_ray.evaluation.forms import held_out_forms

OWL = [Wording("{x} is a bird.", "{x} is not a bird.")]


def test_a_frame_goes_around_the_sentence():
    phrasing = Phrasing(affirming="That ... is a fact.", denying="Some say that ..., but they are wrong.")
    assert phrasing.of(OWL) == ("That {x} is a bird is a fact.", "Some say that {x} is a bird, but they are wrong.")


def test_no_sentence_both_affirms_and_denies_and_none_is_held_out():
    drawn = (wide_phrasing(random.Random(seed)).of(OWL) for seed in range(2000))
    affirmed, denied = map(set, zip(*drawn, strict=True))
    assert len(denied) > 40
    assert not affirmed & denied
    for is_test in (False, True):
        forms = held_out_forms(is_test, is_wide=True)
        held_out = {text for form in forms.values() if not form.prompt for text in form.phrasing.of(OWL)}
        assert not held_out & (affirmed | denied)
        opening = forms["new-construction"].phrasing.denying.split()[0]
        assert not [text for text in affirmed | denied if text.startswith(opening)]
