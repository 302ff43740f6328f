import pickle
import random

import pytest

from loco_ray.logic.formula import Op, render
from loco_ray.logic.parser import FormulaError, parse


@pytest.mark.parametrize(
    ("text", "bracketed"),
    [
        ("~a & b", "(~a) & b"),
        ("a ^ b & c", "a ^ (b & c)"),
        ("a | b ^ c", "a | (b ^ c)"),
        ("a | b -> c | d", "(a | b) -> (c | d)"),
        ("a -> b <-> c -> d", "(a -> b) <-> (c -> d)"),
        ("a -> b -> c", "a -> (b -> c)"),
        ("a&b^c|d->e<->f", "((((a & b) ^ c) | d) -> e) <-> f"),
        ("at_least_one(a, b & c)", "a | (b & c)"),
        ("not a and b OR Not (c or d) -> e", "((~a & b) | ~(c | d)) -> e"),
        ("not | and and or -> not not", '("not" | ("and" & "or")) -> ~"not"'),
    ],
)
def test_precedence(text, bracketed):
    assert parse(text) == parse(bracketed)


def test_names_may_hold_hyphens_and_quotes_allow_anything():
    assert parse('warm-blooded->~"IsA,dog (1)"') == Op("->", ("warm-blooded", Op("~", ("IsA,dog (1)",))))


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("", 1, "expected a predicate, but the formula ends"),
        ("bird -> ", 8, "expected a predicate, but the formula ends"),
        ("(bird & flies", 14, "expected ')'"),
        ("bird flies", 6, "expected an operator, but found 'flies'"),
        ("bird ∧ flies", 6, "Did you mean '&'?"),
        ("bird => flies", 6, "Did you mean '->'?"),
        ("bird -> !flies", 9, "Did you mean '~'?"),
        ("bird -> ¬flies", 9, "Did you mean '~'?"),
        ("bird -> fleis", 9, "unknown predicate 'fleis'. Did you mean 'flies'?"),
        ("exacly_one(bird, flies)", 1, "Did you mean 'exactly_one'?"),
        ("bird(x, y) -> flies(x)", 1, "'bird' takes one argument"),
        ("at_most_one()", 13, "expected a predicate"),
        ("(" * 500 + "bird", 66, "nested more than 64 levels"),
        ("~" * 5000 + "bird", 66, "nested more than 64 levels"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_point_at_the_column(text, column, cause):
    with pytest.raises(FormulaError) as raised:
        parse(text, ["bird", "flies"])
    assert raised.value.column == column
    assert cause in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_the_caret_stands_under_the_fault_in_a_long_formula():
    with pytest.raises(FormulaError) as raised:
        parse("a & " * 50 + "?" + " & a" * 50)
    _, excerpt, caret = str(raised.value).splitlines()
    assert excerpt[caret.index("^")] == "?"


def test_any_text_gives_a_formula_or_our_own_error():
    rng, parsed = random.Random(0), 0
    pieces = [*"aaabbb~&|^(),", "->", "<->", "exactly_one(", "at_most_one(", *" \"'-<\n\0é", "and"]
    for _ in range(10_000):
        text = " ".join(rng.choices(pieces, k=rng.randint(0, 7)))
        try:
            formula = parse(text, ["a", "b"])
        except FormulaError as error:
            assert 1 <= error.column <= len(text) + 1
        else:
            assert parse(render(formula)) == formula
            parsed += 1
    assert parsed > 100


def test_words_that_spell_a_predicate_are_not_taken_for_an_operator():
    with pytest.raises(FormulaError, match="'salt and pepper' is a predicate too"):
        parse("salt and pepper -> salt", ["salt", "pepper", "salt and pepper"])
