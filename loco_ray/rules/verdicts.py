"""Evaluates all the instances of a rule at once, each as one bit."""

from typing import Any

import numpy as np

from loco_ray.logic.bitwise import Verdict, as_flags, as_mask, verdict
from loco_ray.rules.joins import Instances

UNSET = -1


def atom_columns(instances: Instances, values: np.ndarray) -> dict[Any, Verdict]:
    """For each of the rule's atoms, the instances in which it is true and false. `values` has 1, 0 or UNSET."""
    columns = {}
    for atom, numbers in zip(instances.rule.predicates, instances.atoms.T, strict=True):
        own = values[numbers]
        columns[atom] = Verdict(as_mask(own == 1), as_mask(own == 0))
    return columns


def broken(instances: Instances, values: np.ndarray) -> np.ndarray:
    """Which instances the values make false."""
    return flags(instances, verdict(instances.rule.formula, atom_columns(instances, values)).false)


def kept(instances: Instances, values: np.ndarray) -> np.ndarray:
    return flags(instances, verdict(instances.rule.formula, atom_columns(instances, values)).true)


def flags(instances: Instances, mask: int) -> np.ndarray:
    count = len(instances.atoms)
    return as_flags(mask & ((1 << count) - 1), count).astype(bool)
