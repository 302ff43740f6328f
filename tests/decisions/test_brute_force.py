"""Decisions, reasons and needs of random policies, against every world of a fine grid of values."""

import operator
import random
import re
from datetime import date
from itertools import combinations, product

import numpy as np
import pytest

from loco_ray.api.inputs import as_rule_base
from loco_ray.data.fields import FieldReader
from loco_ray.rules.deciding import Decider

FIELDS = {"n": "number", "m": "number", "d": "date", "b": "boolean", "c": ["web", "shop", "phone"]}
DAYS = [date(2026, 1, day).isoformat() for day in range(1, 6)]
QUARTERS = np.arange(-2, 5.1, 0.25)
GRID = {
    "n": QUARTERS,
    "m": QUARTERS,
    "d": DAYS,
    "b": [False, True],
    "c": FIELDS["c"],
    "p": [0, 1],
    "q": [0, 1],
    "r": [0, 1],
}
WORLDS = dict(zip(GRID, (each.ravel() for each in np.meshgrid(*GRID.values())), strict=True))
SIGNS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, "!=": operator.ne, ">=": operator.ge, ">": operator.gt}
JOINS = {"&": operator.and_, "|": operator.or_, "^": operator.xor, "->": lambda a, b: ~a | b}


def truth_of(text):
    """Of one atom or comparison, in each world."""
    if text in WORLDS:
        return WORLDS[text].astype(bool)
    if text == "c in [web, phone]":
        return WORLDS["c"] != "shop"
    *left, sign, right = text.split()
    value = WORLDS[left[0]] - WORLDS[left[2]] if left[1:] else WORLDS[left[0]]
    return SIGNS[sign](value, WORLDS[right] if right in WORLDS else int(right) if right.isdigit() else right)


def drawn_formula(rng, depth):
    if depth:
        (a, of_a), (b, of_b) = drawn_formula(rng, depth - 1), drawn_formula(rng, rng.randrange(depth))
        join = rng.choice(["&", "&", "|", "|", "^", "->"])
        return f"({a} {join} {b})", JOINS[join](of_a, of_b)
    sign = rng.choice(list(SIGNS))
    numbers = [f"{name} {sign} {rng.randint(1, 2)}" for name in ("n", "n", "m", "n - m")]
    text = rng.choice(
        [*"pqrb", *numbers, f"n {sign} m", f"d {sign} {rng.choice(DAYS[1:4])}", "c != web", "c in [web, phone]"]
    )
    return (f"~{text}", ~truth_of(text)) if rng.random() < 0.3 else (text, truth_of(text))


@pytest.mark.parametrize("seed", range(40))
def test_decisions_reasons_and_needs_are_those_of_brute_force(seed):
    rng = random.Random(seed)
    (formula, holds), (rule, allowed) = drawn_formula(rng, 3), drawn_formula(rng, 1)
    is_ruled = seed % 2 and allowed.any()
    predicates = {name: f"{{x}} is {name}." for name in "pqr"}
    written = {
        "fields": FIELDS,
        "predicates": predicates,
        "decisions": {"go": formula},
        "rules": [rule] * int(is_ruled),
    }
    rule_base = as_rule_base(written)
    decider, reader = Decider(rule_base), FieldReader(rule_base.policy, {name: name for name in FIELDS})
    atoms = [*rule_base.policy.comparisons, *predicates]
    packed = sum(each.astype(np.int64) << place for place, each in enumerate([*map(truth_of, atoms), holds]))
    worlds = np.unique(packed[allowed] if is_ruled else packed)
    bit, outcome = {atom: 1 << place for place, atom in enumerate(atoms)}, worlds >> len(atoms)

    def fitting(literals):
        return worlds & sum(bit[atom] for atom, _ in literals) == sum(bit[atom] * value for atom, value in literals)

    for _ in range(25):
        world = rng.randrange(len(packed))
        row = {name: values[world].item() for name, values in WORLDS.items() if rng.random() < 0.55}
        settled = reader.known(row) | {name: bool(row[name]) for name in predicates if name in row}
        literals = [(atom, value) for atom, value in settled.items() if atom in bit]
        open_worlds = fitting(literals)
        assert bool(decider.clash(settled)) == (not open_worlds.any())
        if not open_worlds.any():
            continue
        verdict, values = decider.verdicts(settled)["go"], set(outcome[open_worlds])
        assert verdict.value == (values.copy().pop() if len(values) == 1 else None)
        if len(values) == 1:
            assert set(verdict.because) <= set(literals) and set(outcome[fitting(verdict.because)]) == values
            fewer = combinations(literals, len(verdict.because) - 1) if verdict.because else ()
            assert all(len(set(outcome[fitting(each)])) == 2 for each in fewer)
            continue

        def differs_with(free, open_worlds=open_worlds):
            """Whether two worlds that differ only in these inputs are decided differently."""
            kept = sum(bit[atom] for atom in atoms if not set(re.findall(r"\b[a-z]\b", atom)) & set(free))
            yes, no = (worlds[open_worlds & (outcome == value)] & kept for value in (1, 0))
            return bool(np.intersect1d(yes, no).size)

        empty = set(WORLDS) - set(row)
        alone = {name for name in empty if differs_with([name])}
        assert alone <= set(verdict.needs) <= empty
        if not differs_with(empty - alone):  # Otherwise a rule ties inputs together, and they are needed as one.
            assert set(verdict.needs) == alone


def test_the_most_useful_need_comes_first():
    fields = dict.fromkeys("abc", "boolean")
    decider = Decider(as_rule_base({"fields": fields, "decisions": {"go": "(a & b) | c", "stop": "(a | c) & b"}}))
    assert [each.needs for each in decider.verdicts({}).values()] == [("c", "a", "b"), ("b", "a", "c")]


def test_the_reason_is_the_smallest_and_not_only_one_with_no_spare_part():
    decider = Decider(
        as_rule_base({"fields": dict.fromkeys("abcd", "boolean"), "decisions": {"go": "(a | d) & (b | d) & (c | d)"}})
    )
    for *others, last in product([False, True], repeat=4):
        reason = decider.verdicts(dict(zip("abcd", [*others, last], strict=True)))["go"].because
        assert len(reason) == (1 if last else 3 if all(others) else 2)
