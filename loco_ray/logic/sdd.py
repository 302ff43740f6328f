"""Compilation with PySDD. It ends the process on misuse, so this module runs only as `Compiler`'s child."""

import faulthandler
import os
import pickle
import sys
import tempfile
from functools import reduce
from operator import and_, or_
from pathlib import Path

import numpy as np
from pysdd.sdd import SddManager, SddNode, Vtree

from loco_ray.logic.formula import Formula, Op, conjuncts, rename, variables
from loco_ray.logic.parser import MAX_DEPTH, parse
from loco_ray.logic.vtree import eliminate, vtree_text
from loco_ray.records import Circuit

_ORPHAN_GRACE_SECONDS = 5


def build_sdd(shape: str) -> tuple[SddManager, SddNode]:
    # A shape brackets every operator, so it nests deeper than the rule that it came from.
    formula = rename(parse(shape, max_depth=8 * MAX_DEPTH), lambda slot: int(slot[1:]))
    parts = [(part, variables(part)) for part in conjuncts(formula)]
    eliminated = eliminate(len(variables(formula)), [scope for _, scope in parts])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shape.vtree")
        path.write_text(vtree_text(eliminated))
        manager = SddManager.from_vtree(Vtree.from_file(bytes(path)))
    rank = {variable: index for index, variable in enumerate(eliminated)}
    # Conjoin up the elimination tree, so that no intermediate result is wider than the treewidth allows.
    buckets: dict[int | None, list[SddNode]] = {}
    for part, scope in parts:
        buckets.setdefault(min(scope, key=rank.__getitem__), []).append(_build(manager, part, rank))
    for variable, parent in eliminated.items():
        buckets.setdefault(parent, []).append(reduce(and_, buckets.pop(variable, []), manager.true()))
    return manager, reduce(and_, buckets[None])


def _build(manager: SddManager, formula: Formula, rank: dict[int, int]) -> SddNode:
    if isinstance(formula, int):
        return manager.literal(formula + 1)
    assert isinstance(formula, Op)
    operands = list(formula.args)
    if len(operands) > 2:
        # Taken from the foot of the vtree upwards, each adds a node on top. In another order each rebuilds them all.
        operands.sort(key=lambda operand: max(map(rank.__getitem__, variables(operand))))
    args = [_build(manager, operand, rank) for operand in operands]
    match formula.kind:
        case "~":
            return ~args[0]
        case "&":
            return reduce(and_, args)
        case "|":
            return reduce(or_, args)
        case "^":
            return reduce(_differ, args)
        case "->":
            return ~args[0] | args[1]
        case "<->":
            return ~_differ(*args)
    none, one = manager.true(), manager.false()
    for arg in args:
        none, one = none & ~arg, (one & ~arg) | (none & arg)
    return one if formula.kind == "exactly_one" else one | none


def _differ(left: SddNode, right: SddNode) -> SddNode:
    return (left & ~right) | (~left & right)


def _export(manager: SddManager, root: SddNode) -> Circuit:
    count = manager.var_count()
    numbers: dict[int, int] = {}
    offsets, elements = [0], list[tuple[int, int]]()

    def number(node: SddNode) -> int:
        if node.is_true():
            return 0
        if node.is_literal():
            return 2 * abs(node.literal) - (node.literal > 0)
        if node.id not in numbers:
            own = [(number(prime), number(sub)) for prime, sub in node.elements() if not sub.is_false()]
            elements.extend(own)
            offsets.append(len(elements))
            numbers[node.id] = 2 * count + len(offsets) - 1
        return numbers[node.id]

    top = -1 if root.is_false() else number(root)
    return Circuit(count, top, np.array(offsets, np.int32), np.array(elements, np.int32).reshape(-1, 2))


def _answer_requests() -> None:
    # The C library prints to standard output, which must not mix with the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.setrecursionlimit(1_000_000)
    reply: Circuit | None = None  # The first reply only says that start-up is over.
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        try:
            shape, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # The parent enforces the limit. This watchdog, which needs no GIL, is for when the parent has died.
        faulthandler.dump_traceback_later(seconds + _ORPHAN_GRACE_SECONDS, exit=True)
        reply = _export(*build_sdd(shape))
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _answer_requests()
