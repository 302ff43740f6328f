"""EntailmentBank's trees (Dalvi et al. 2021). A tree is a subject, a statement a true fact, and a step a rule."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from loco_ray.english.templates import denial
from loco_ray.errors import located
from loco_ray.io.jsontable import stream_objects
from loco_ray.io.storage import Location
from loco_ray.logic.formula import Op, conjoin
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase


@dataclass(frozen=True)
class Step(Rule):
    tree: str = ""
    tree_depth: int = 1
    """As the file gives it, which for a few trees is not their deepest step's."""
    depth: int = 1
    """1 for the step that concludes the hypothesis, 2 for those that conclude its premises, and so on."""


class _Tree(NamedTuple):
    name: str
    statements: dict[str, str]
    steps: list[Step]


def is_entailmentbank(path: Location) -> bool:
    if path.suffix.lower() == ".jsonl":
        with suppress(OSError), path.open("rb") as file:  # Whichever reader is chosen says why it cannot be read.
            opening = file.readline(100_000)
            return all(key in opening for key in (b'"proof":', b'"hypothesis":', b'"meta":'))
    return False


def read_entailmentbank_rules(path: Location) -> RuleBase:
    trees = list(_trees(path))
    predicates = {name: Predicate(text, denial(text)) for tree in trees for name, text in tree.statements.items()}
    return RuleBase(str(path), predicates, [step for tree in trees for step in tree.steps])


def entailmentbank_fact_rows(path: Location) -> Iterator[tuple[int | None, dict[str, Any]]]:
    for tree in _trees(path):
        yield from ((None, {"subject": tree.name, "predicate": name, "value": True}) for name in tree.statements)


def _trees(path: Location) -> Iterator[_Tree]:
    for line, row in stream_objects(path):
        try:
            yield _tree(f"{row['id']}:{line}", row, line)  # An id may appear twice.
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            cause = "expected a tree with an 'id', 'meta.triples', a 'depth_of_proof' and a 'proof' that uses them."
            raise located(path, line, cause) from None


def _tree(name: str, row: dict[str, Any], line: int) -> _Tree:
    texts = row["meta"]["triples"] | row["meta"]["intermediate_conclusions"]
    root = row["meta"]["hypothesis_id"]
    parsed = re.findall(r"((?:sent|int)\d+(?: & (?:sent|int)\d+)*) -> (int\d+|hypothesis)", row["proof"])
    depths, steps = {root: 1}, []
    for premises, conclusion in reversed(parsed):  # A proof ends at its root.
        conclusion, premises = root if conclusion == "hypothesis" else conclusion, premises.split(" & ")
        if not {conclusion, *premises} <= texts.keys():
            raise KeyError(conclusion)
        depth = depths.get(conclusion, 1)
        depths |= {premise: max(depth + 1, depths.get(premise, 0)) for premise in premises}
        formula = Op("->", (conjoin(f"{name}/{premise}" for premise in premises), f"{name}/{conclusion}"))
        steps.append(
            Step(
                f"{name}: {' & '.join(premises)} -> {conclusion}",
                formula,
                None,
                line,
                name,
                int(row["depth_of_proof"]),
                depth,
            )
        )
    statements = {f"{name}/{key}": f"{text[0].upper()}{text[1:].rstrip(' .')}." for key, text in texts.items()}
    return _Tree(name, statements, steps[::-1])
