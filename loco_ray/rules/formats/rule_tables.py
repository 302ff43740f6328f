"""A rule base in a spreadsheet: rules, a taxonomy and predicates' sentences, in one table or on several sheets."""

import re
from collections.abc import Collection
from typing import Any

from loco_ray.english import templates
from loco_ray.errors import located, suggest
from loco_ray.io.cells import is_missing, name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table, read_tables
from loco_ray.io.text import MAX_TABLE_BYTES, require_size
from loco_ray.logic.formula import Formula, Op, literal, render
from loco_ray.logic.parser import FormulaError, parse
from loco_ray.progress import warn
from loco_ray.rules.formats.rule_parts import cell_of, checked_weight, predicate_in_row, require_unique_names
from loco_ray.rules.formats.taxonomy import is_taxonomy, read_taxonomy
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase

_FORMULA, _IF, _THEN = ("rule", "formula"), ("if", "antecedent"), ("then", "consequent")
_ONE_NAME = re.compile(r"(?i:(not\s+|~\s*)?(?!.*\b(?:and|or|not)\b))(\w(?:[\w'. -])*)")


def read_rule_tables(path: Location) -> RuleBase:
    require_size(path, MAX_TABLE_BYTES)
    tables = read_tables(path, lambda keys: is_taxonomy(keys) or _has_rules(keys) or _has_sentences(keys))
    taxonomies = [table for table in tables if is_taxonomy(table.columns)]
    others = [
        (table, list(table.rows))
        for table in tables
        if not is_taxonomy(table.columns) and (_has_rules(table.columns) or _has_sentences(table.columns))
    ]
    if not taxonomies and not any(_has_rules(table.columns) for table, _ in others):
        raise tables[0].header_error("no 'rule' column, nor 'if' and 'then', nor 'class' and 'parent',")
    for table in taxonomies[1:]:
        warn(f"{taxonomies[0].source} is read, and not {table.source}.")
    predicates, rules = read_taxonomy(taxonomies[0]) if taxonomies else ({}, [])

    declared: dict[str, tuple[int, Predicate]] = {}
    for table, rows in others:
        for line, row in rows:
            if name := text_cell(row.get("predicate")):
                predicate = predicate_in_row(table.source, line, name, row, templates.predicate_sentences(name))
                first_line, earlier = declared.setdefault(name, (line, predicate))
                if earlier != predicate:
                    raise located(table.source, line, f"{name!r} has another sentence on line {first_line}.")
    predicates |= {name: predicate for name, (_, predicate) in declared.items()}

    for table, rows in others:
        _require_weight_spelt_right(table)
        rules += filter(None, (_rule(table.source, line, row, predicates or None) for line, row in rows))
    require_unique_names(path, rules)
    if not predicates:
        predicates = _derived(path, rules)
    return RuleBase(str(path), predicates, rules)


def _has_rules(keys: Collection[str]) -> bool:
    formula, antecedent, consequent = (any(key in keys for key in names) for names in (_FORMULA, _IF, _THEN))
    return formula or (antecedent and consequent)


def _has_sentences(keys: Collection[str]) -> bool:
    return "predicate" in keys and "subject" not in keys and ("text" in keys or "sentence" in keys)


def _require_weight_spelt_right(table: Table) -> None:
    """Ignoring that column would make every soft rule hard."""
    for key, name in table.columns.items():
        if "weight" not in table.columns and key != "height" and ("weight" in key or sorted(key) == sorted("weight")):
            raise located(table.source, table.line, f"unknown column {name!r}.{suggest(key, ['weight'])}")


def _rule(source: str, line: int, row: dict[str, Any], known: Collection[str] | None) -> Rule | None:
    """None for a row that only gives a predicate's sentence."""
    text, antecedent, consequent = (cell_of(row, names) for names in (_FORMULA, _IF, _THEN))
    name = text_cell(row.get("name"))
    if not (text or antecedent or consequent) and text_cell(row.get("predicate")):
        return None
    try:
        if antecedent and consequent:
            formula: Formula = Op("->", (_side(antecedent, known), _side(consequent, known)))
            name = name or text or render(formula)  # Beside if and then, a `rule` cell is the rule's title.
        elif text and not (antecedent or consequent):
            formula, name = parse(text, known), name or " ".join(text.split())
        else:
            raise located(source, line, "a rule needs a formula, or both an 'if' and a 'then'.")
    except FormulaError as error:
        raise located(source, line, str(error)) from None
    weight = None if is_missing(row.get("weight")) else checked_weight(source, line, row["weight"])
    return Rule(name, formula, weight, line)


def _side(text: str, known: Collection[str] | None) -> Formula:
    """A cell that holds one predicate, or its denial, needs no quotes."""
    if text in (known or ()):
        return text
    if one := _ONE_NAME.fullmatch(text):
        return literal(parse(f'"{one[2]}"', known), not one[1])
    return parse(text, known)


def _derived(path: Location, rules: list[Rule]) -> dict[str, Predicate]:
    names = [name for rule in rules for name in rule.predicates]
    if not names:
        raise located(path, None, "holds no rules.")
    spellings: dict[str, tuple[str, int | None]] = {}
    for rule in rules:
        for name in rule.predicates:
            first, line = spellings.setdefault(name_key(name), (name, rule.line))
            if first != name:
                raise located(path, rule.line, f"{name!r} is written {first!r} on line {line}. Write it one way.")
    predicates = {name: Predicate(*templates.predicate_sentences(name)) for name in names}
    warn(
        f"{path} gives no sentences, so they are made from the names, as in {predicates[names[0]].text!r} "
        "`loco-ray check --sentences` shows them all."
    )
    return predicates
