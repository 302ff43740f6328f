import numpy as np
import pytest

from loco_ray.inference.negation_weight import estimate_negation_weight

COUNT = 600


def f1(log_odds, truth):
    said = log_odds > 0
    return 2 * (said & truth).sum() / (said.sum() + truth.sum())


# Each makes the two sentences' log-odds from the truth, as +1 or -1, and three draws of noise.
MODELS = {
    "well tuned": (lambda s, a, b, c: (5 * s + 2 * a, -5 * s + 2 * b), 1),
    "leans to yes": (lambda s, a, b, c: (2 * s + 3 + a / 2, -2 * s + 3 + b / 2), 1),
    "leans to yes, and is noisy": (lambda s, a, b, c: (s + 1.5 + a, -s + 1.5 + b), 1),
    "leans to yes, more on some": (lambda s, a, b, c: (s + 2 + 1.5 * c + a / 2, -s + 2 + 1.5 * c + b / 2), 1),
    "leans to no": (lambda s, a, b, c: (2 * s - 3 + a / 2, -2 * s - 3 + b / 2), 1),
    "hardly knows": (lambda s, a, b, c: (s / 10 - 1 + c / 2 + a / 10, -s / 10 - 1 + c / 2 + b / 10), 1),
    "overlooks 'not'": (lambda s, a, b, c: (3 * s + a, 3 * s + b), 0),
    "answers negations at random": (lambda s, a, b, c: (2 * s + a, 2 * b), 0),
    "denies most negations": (lambda s, a, b, c: (2 * s + a, -s / 2 - 2 + b / 2), pytest.approx(0.1, abs=0.05)),
}


@pytest.mark.parametrize("true_share", [0.3, 0.6])
@pytest.mark.parametrize("model", MODELS)
def test_the_estimate_is_about_as_good_as_the_better_of_none_and_all(model, true_share):
    rng = np.random.default_rng(0)
    truth = rng.random(COUNT) < true_share
    answer, expected = MODELS[model]
    affirmed, negated = answer(np.where(truth, 1, -1), *rng.normal(size=(3, COUNT)))
    weight = estimate_negation_weight(affirmed, negated)
    assert weight == expected
    assert f1(affirmed - weight * negated, truth) > max(f1(affirmed, truth), f1(affirmed - negated, truth)) - 0.02


def test_only_whole_pairs_are_judged_and_too_little_to_judge_gives_the_full_weight():
    echoed = np.linspace(-4, 4, 200)
    assert estimate_negation_weight(echoed, np.where(np.arange(200) % 2, echoed, np.nan)) == 0
    assert estimate_negation_weight(echoed, np.where(np.arange(200) % 10, np.nan, echoed)) == 1
    assert estimate_negation_weight(echoed, np.full(200, np.nan)) == 1
    assert estimate_negation_weight(echoed, np.full(200, 0.3)) == 1
    assert estimate_negation_weight(np.full(200, 0.3), echoed) == 1
    assert estimate_negation_weight(np.array([]), np.array([])) == 1
