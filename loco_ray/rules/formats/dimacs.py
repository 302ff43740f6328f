"""Clauses in DIMACS CNF. A variable is called by its number, or by the name in a comment such as `c 7 pedestrian`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from loco_ray.english.names import category_sentences, predicate_sentences
from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.io.storage import Location
from loco_ray.logic.formula import disjoin, literal, render
from loco_ray.progress import warn
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase

MAX_VARIABLES = 1_000_000

_HEADER = re.compile(r"p\s+cnf\s+([0-9]{1,9})\s+([0-9]{1,9})")
_NAME = re.compile(r"c\s+([0-9]{1,9})\s+(\w.*)")
_LITERAL = re.compile(r"-?[0-9]{1,9}")


def is_dimacs(lines: Sequence[str]) -> bool:
    _, first = next(_statements(lines), (0, ""))
    return first.split()[:2] in (["p", "cnf"], ["p", "wcnf"])


def read_dimacs(path: Location, lines: Sequence[str]) -> RuleBase:
    statements = _statements(lines)
    header_line, first = next(statements)
    if not (header := _HEADER.fullmatch(first)) or int(header[1]) > MAX_VARIABLES:
        raise located(path, header_line, f"expected 'p cnf VARIABLES CLAUSES', with up to {MAX_VARIABLES:,} variables.")
    names = _names(path, lines, int(header[1]))
    clauses = list(_clauses(path, statements, len(names)))
    if len(clauses) != int(header[2]):
        raise located(path, header_line, f"this promises {header[2]} clauses, and the file holds {len(clauses)}.")
    rules: dict[str, Rule] = {}
    for line, numbers in clauses:
        formula = disjoin(literal(names[abs(number)], number > 0) for number in numbers)
        rules.setdefault(render(formula), Rule(render(formula), formula, line=line))
    predicates = {}
    for name in names.values():
        predicates[name] = Predicate(*category_sentences(name) if name.isdigit() else predicate_sentences(name))
    return RuleBase(str(path), predicates, list(rules.values()))


def _statements(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    for line, text in enumerate(map(text_cell, lines), 1):
        if text == "%":  # SATLIB's files end so.
            return
        if text and not text.startswith("c"):
            yield line, text


def _names(path: Location, lines: Sequence[str], count: int) -> dict[int, str]:
    """Each variable's name. Since "c 3 clauses" looks like one, comments count only if they name them all."""
    comments = filter(None, (_NAME.fullmatch(text_cell(text)) for text in lines))
    named = {int(comment[1]): comment[2] for comment in comments}
    numbers = range(1, count + 1)
    uses = Counter(named.values())
    if all(number in named and uses[named[number]] == 1 for number in numbers):
        return {number: named[number] for number in numbers}
    if len(named) > 2:
        warn(f"{path}: the comments do not give each variable a name of its own, so all go by their numbers.")
    return {number: str(number) for number in numbers}


def _clauses(path: Location, statements: Iterator[tuple[int, str]], count: int) -> Iterator[tuple[int, list[int]]]:
    """Each clause, with the line of the 0 that ends it."""
    clause: list[int] = []
    for line, text in statements:
        for word in text.split():
            if not _LITERAL.fullmatch(word) or abs(int(word)) > count:
                raise located(path, line, f"found {word[:40]!r}; expected a number from -{count} to {count}.")
            if int(word):
                clause.append(int(word))
            elif clause:
                yield line, clause
                clause = []
            else:
                raise located(path, line, "this clause is empty, and so can never hold.")
    if clause:
        raise located(path, line, "the last clause does not end with 0.")
