import math
import random

import pytest
import torch

from loco_ray import InputError, SemanticLoss
from loco_ray.logic.compiler import Compiler
from loco_ray.logic.evaluator import Evaluator
from loco_ray.logic.formula import shape_of
from loco_ray.logic.parser import parse
from loco_ray.records import Limits
from tests.logic.truth_tables import OPERATORS, hard_formula, models, random_tree, table_loss, text_of

NAMES = list("abcde")


def random_logits(*shape):
    return 3 * torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def assert_same_loss_and_gradients(actual, expected, logits):
    logits = logits.requires_grad_()
    losses = actual(logits), expected(logits)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), logits)[0] for loss in losses))


@pytest.fixture(scope="module")
def random_circuits():
    """Many formulas, which share one compiler process since each start costs a quarter of a second."""
    rng, cases = random.Random(0), []
    with Compiler(Limits()) as compiler:
        for operator in list(OPERATORS) * 20:
            tree = random_tree(rng, NAMES, 3, operator)
            shape, slots = shape_of(parse(text_of(tree)))
            cases.append((tree, slots, compiler.compile(shape)))
    return cases


@pytest.fixture(scope="module")
def two_premises():
    return SemanticLoss("a & b -> c", ["a", "b", "c"])


def test_circuits_give_the_truth_tables_loss_and_gradients(random_circuits):
    for tree, slots, circuit in random_circuits:
        assert (circuit.root < 0) == (not models([tree], slots))
        if circuit.root >= 0:
            assert_same_loss_and_gradients(
                lambda logits, circuit=circuit: -Evaluator(circuit).log_probability(logits),
                lambda logits, tree=tree, slots=slots: table_loss(tree, slots, logits),
                random_logits(4, len(slots)),
            )


def test_extreme_logits_stay_finite_and_right_in_single_precision(random_circuits):
    for tree, slots, circuit in random_circuits:
        if circuit.root >= 0:
            logits = (60 * random_logits(8, len(slots)).sign()).float().requires_grad_()
            loss = -Evaluator(circuit).log_probability(logits)
            torch.testing.assert_close(loss, table_loss(tree, slots, logits), atol=1e-4, rtol=1e-5)
            assert torch.autograd.grad(loss.sum(), logits)[0].isfinite().all()


@pytest.mark.parametrize(
    "tree",
    [
        ("->", "a", "a"),
        "c",
        ("~", "b"),
        ("&", "e", ("|", "b", ("~", "b"))),
        ("&", ("|", "b", ("~", "b")), "e"),
        ("<->", ("exactly_one", "e", "a", "c"), ("^", ("at_most_one", "d", "b"), ("at_least_one", "a", ("~", "d")))),
    ],
    ids=text_of,
)
def test_the_public_loss_reads_each_variable_from_its_own_column(tree):
    loss = SemanticLoss(text_of(tree), NAMES)
    assert_same_loss_and_gradients(loss, lambda logits: table_loss(tree, NAMES, logits), random_logits(2, 3, 5))


@pytest.mark.parametrize("leading", [(), (1,), (0,), (2, 0), (2, 3, 4)])
def test_any_leading_shape(two_premises, leading):
    logits = random_logits(*leading, 3)
    a, b, c = logits.sigmoid().unbind(-1)
    torch.testing.assert_close(two_premises(logits), -(1 - a * b * (1 - c)).log())


def test_half_precision_is_widened(two_premises):
    loss = two_premises(torch.zeros(3, dtype=torch.bfloat16))
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(math.log(8 / 7))


def test_a_violated_rule_keeps_its_gradient_at_logits_of_60(two_premises):
    logits = torch.tensor([60.0, 60.0, -60.0], requires_grad=True)
    loss = two_premises(logits)
    loss.backward()
    assert loss.item() == pytest.approx(60 - math.log(3))
    assert logits.grad.tolist() == pytest.approx([1 / 3, 1 / 3, -1 / 3], abs=1e-4)


def test_a_first_call_in_inference_mode_does_not_spoil_training():
    loss = SemanticLoss("a -> b", ["a", "b"])
    with torch.inference_mode():
        loss(torch.zeros(2))
    logits = torch.zeros(2, requires_grad=True)
    loss(logits).backward()
    assert logits.grad.tolist() == pytest.approx([1 / 6, -1 / 6])


def test_the_wrong_number_of_columns_is_refused(two_premises):
    with pytest.raises(InputError, match=r"\[\.\.\., 3\], got \[3, 2\]"):
        two_premises(torch.zeros(3, 2))


@pytest.mark.parametrize(
    ("formula", "names", "message"),
    [
        ("a & ~a", ["a"], "contradiction"),
        ("a -> bird", ["a", "birds"], "Did you mean 'birds'"),
        ("a", ["a", "a"], "listed twice"),
    ],
)
def test_unusable_formulas(formula, names, message):
    with pytest.raises(InputError, match=message):
        SemanticLoss(formula, names)


def test_a_formula_that_blows_up_is_named_in_brief():
    formula = hard_formula(random.Random(0))
    with pytest.raises(InputError, match=r"time limit of 0\.2 s") as raised:
        SemanticLoss(formula, [f"v{number}" for number in range(150)], seconds=0.2)
    assert formula[:30] in str(raised.value)
    assert len(str(raised.value)) < 300
