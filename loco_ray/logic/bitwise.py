"""Evaluates a formula in many worlds at once, each a bit of an integer. A variable may be unknown in a world."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import compress
from operator import and_, or_, xor
from typing import Any, NamedTuple

import numpy as np

from loco_ray.logic.formula import Formula, Op


class Verdict(NamedTuple):
    """The worlds in which something is known to be true, and those in which it is known to be false."""

    true: int = 0
    false: int = 0

    @property
    def known(self) -> int:
        return self.true | self.false

    @property
    def opposite(self) -> "Verdict":
        return Verdict(self.false, self.true)

    def filled(self, worlds: int, value: bool) -> "Verdict":
        """The verdict with this value in those of the worlds that have none."""
        rest = worlds & ~self.known
        return Verdict(self.true | rest, self.false) if value else Verdict(self.true, self.false | rest)


UNKNOWN = Verdict()


def verdict(formula: Formula, values: Mapping[Any, Verdict]) -> Verdict:
    """The worlds in which the formula is true and false, in Kleene's three-valued logic."""
    if not isinstance(formula, Op):
        return values.get(formula, UNKNOWN)
    args = [verdict(arg, values) for arg in formula.args]
    trues, falses = [arg.true for arg in args], [arg.false for arg in args]
    match formula.kind:
        case "~":
            return args[0].opposite
        case "&":
            return Verdict(reduce(and_, trues), reduce(or_, falses))
        case "|":
            return Verdict(reduce(or_, trues), reduce(and_, falses))
        case "->":
            return Verdict(falses[0] | trues[1], trues[0] & falses[1])
        case "^" | "<->":
            known, odd = reduce(and_, (arg.known for arg in args)), reduce(xor, trues)
            parity = Verdict(known & odd, known & ~odd)
            return parity if formula.kind == "^" else parity.opposite
    surely_one, surely_two = at_least_one_and_two(trues)
    maybe_one, maybe_two = at_least_one_and_two([~false for false in falses])
    if formula.kind == "at_most_one":
        return Verdict(~maybe_two, surely_two)
    return Verdict(surely_one & ~maybe_two, surely_two | ~maybe_one)


def as_columns(names: Sequence[Any], variable: np.ndarray, world: np.ndarray, values: np.ndarray) -> dict[Any, Verdict]:
    """By name, the verdict of each variable that occurs. An entry whose value is neither 1 nor 0 is unknown."""
    occurs = np.bincount(variable, minlength=len(names)) > 0
    line = (occurs.cumsum() - 1)[variable]
    masks = []
    for value in (1, 0):
        entries = values == value
        packed = np.zeros((occurs.sum(), int(world.max(initial=0)) // 8 + 1), np.uint8)
        bits = (1 << world[entries] % 8).astype(np.uint8)
        np.bitwise_or.at(packed.ravel(), line[entries] * packed.shape[1] + world[entries] // 8, bits)
        masks.append([int.from_bytes(each.tobytes(), "little") for each in packed])
    return {name: Verdict(true, false) for name, true, false in zip(compress(names, occurs), *masks, strict=True)}


def as_mask(flags: np.ndarray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def as_flags(mask: int, width: int) -> np.ndarray:
    packed = np.frombuffer(mask.to_bytes((width + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=width, bitorder="little")


def at_least_one_and_two(masks: list[int]) -> tuple[int, int]:
    """The worlds that are in one of the masks or more, and those that are in two or more."""
    one = two = 0
    for mask in masks:
        one, two = one | mask, two | (one & mask)
    return one, two
