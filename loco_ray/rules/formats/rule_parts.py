"""Checks on predicates and rules that hold in whatever format they are written."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from loco_ray.english import templates
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, number_cell, text_cell
from loco_ray.logic.formula import Formula
from loco_ray.logic.parser import parse
from loco_ray.rules.formats.comparisons import read_comparison
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase

SENTENCE_COLUMNS = ("text", "sentence", "negated", "wordings")
_BETWEEN_WORDINGS = re.compile(r"[|\n]")


def formula_in(text: str, known: RuleBase, is_open: bool = False) -> Formula:
    """The formula, whose comparisons join the policy. If it `is_open` and nothing is declared, any name will do."""
    names = known.predicates.keys() | known.policy.decisions if known.policy.decisions else known.predicates
    allowed = None if is_open and not (names or known.policy) else names
    compare = partial(read_comparison, known.policy)
    return parse(text, allowed, lookup=known.class_named, arity=known.arity, compare=compare)


def checked_predicate(
    source: object, line: int | None, name: str, written: Sequence[tuple[str, str]], remedy: str
) -> Predicate:
    """The predicate of these sentences and negations. `remedy` says how this format gives a missing negation."""
    wordings = []
    for text, given in written:
        if stray := re.search(r"\{(?![xy]\})\s*+\w*+\s*\}", f"{text} {given}"):
            advice = f"write {templates.SUBJECT} for the subject, and {templates.OBJECT} for a relation's object"
            raise located(source, line, f"{stray[0]} is not a placeholder: {advice}.")
        if templates.OBJECT in text and templates.SUBJECT not in text:
            raise located(source, line, f"{text!r} has an object, {templates.OBJECT}, and no {templates.SUBJECT}.")
        negated = given or templates.negated(text) or templates.wrapped(text, templates.NOT_TRUE)
        if not negated:
            raise located(source, line, f"cannot safely negate {text!r}, which is not one statement. {remedy}")
        wordings.append(templates.Wording(text, negated))
    for placeholder in (templates.SUBJECT, templates.OBJECT):
        if len({placeholder in sentence for wording in wordings for sentence in wording}) > 1:
            raise located(source, line, f"either all sentences of {name!r} hold {placeholder}, or none does.")
    if denials := {wording.text for wording in wordings[1:]} & {wording.negated for wording in wordings}:
        raise located(source, line, f"{denials.pop()!r} both says and denies {name!r}. Wordings must mean the same.")
    first, *others = dict.fromkeys(wordings)
    return Predicate(first.text, first.negated, tuple(others))


def checked_weight(source: object, line: int | None, value: Any) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text := text_cell(value)):
        either = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise located(source, line, f"the weight is {text!r}, which can be read in two ways. Write {either}.")
    if not 0 < (weight := number_cell(value)) < math.inf:
        cause = f"the weight is {value!r}; expected a number above 0, or no weight for a hard rule."
        raise located(source, line, cause)
    return weight


def require_unique_names(source: object, rules: Iterable[Rule]) -> None:
    first: dict[str, Rule] = {}
    for rule in rules:
        if (earlier := first.setdefault(rule.name, rule)) is not rule:
            raise located(source, rule.line, f"the rule {rule.name!r} is already on line {earlier.line}.")


def has_sentence(row: dict[str, Any]) -> bool:
    return not all(is_missing(row.get(column)) for column in SENTENCE_COLUMNS)


def predicate_in_row(
    source: object, line: int | None, name: str, row: dict[str, Any], default: tuple[str, str]
) -> Predicate:
    if not has_sentence(row):
        return Predicate(*default)
    text, sentence, negated = ("" if is_missing(row.get(key)) else text_cell(row[key]) for key in SENTENCE_COLUMNS[:3])
    if text and sentence and text != sentence:
        remedy = "Give --columns ignore=HEADER for the one that is not its sentence."
        raise located(source, line, f"{name!r} has both a 'text' and a 'sentence'. {remedy}")
    written = [(text or sentence or default[0], negated) if text or sentence or negated else default]
    written += [(other, "") for other in _listed_wordings(source, line, row.get("wordings"))]
    return checked_predicate(source, line, name, written, "Give the negation of its text in a 'negated' column.")


def _listed_wordings(source: object, line: int | None, cell: Any) -> list[str]:
    if isinstance(cell, list | tuple):
        entries = list(cell)
    elif is_missing(cell):
        entries = []
    else:
        entries = _BETWEEN_WORDINGS.split(str(cell))
    wordings = [text_cell(entry).lstrip("-*• ") for entry in entries]
    if any(wording.startswith(("[", "{'")) or ";" in wording for wording in wordings):
        raise located(source, line, "cannot tell where each wording ends. Put a | between them, with no brackets or ;.")
    return list(filter(None, wordings))
