"""A rule base in a spreadsheet: rules, a taxonomy and predicates' sentences, in one table or on several sheets."""

import re
from collections.abc import Collection
from typing import Any

from loco_ray.english.names import predicate_sentences
from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import is_missing, name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.io.streams import Row
from loco_ray.io.tables import Table, read_tables, require_holdable
from loco_ray.logic.formula import Formula, Op, literal, render
from loco_ray.logic.parser import parse
from loco_ray.progress import warn
from loco_ray.rules.formats.combining import Declared, Formulas, RuleFile
from loco_ray.rules.formats.rule_parts import (
    SENTENCE_COLUMNS,
    cell_of,
    checked_weight,
    predicate_in_row,
    warn_of_unread_wordings,
)
from loco_ray.rules.formats.taxonomies import TABLE_FORMS, parents
from loco_ray.rules.formats.taxonomy import Taxonomy
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase

_FORMULA, _IF, _THEN = ("rule", "formula"), ("if", "antecedent"), ("then", "consequent")
_VARIABLES = re.compile(r"\(\s*[A-Za-z]\d*'*\s*(,\s*[A-Za-z]\d*'*\s*)?\)")
_ONE_NAME = re.compile(r"(?i:(not\s+|~\s*)?(?!.*\b(?:and|or|not)\b))(\w(?:[\w'. -])*)")


class NoRuleTable(InputError):
    """The file may yet be in a form that is no table."""


def read_rule_tables(path: Location) -> RuleFile:
    require_holdable(path)
    tables = read_tables(path, _is_plainly_ours)
    others = []
    for table in tables:
        if not parents.fits(table.columns) and (_has_rules(table.columns) or _has_sentences(table.columns)):
            others.append((table, list(table.rows)))
    taxonomy = _taxonomy(path, tables)
    has_rules = any(_has_rules(table.columns) for table, _ in others)
    no_rules = tables[0].header_error("no 'rule' column, nor 'if' and 'then', nor 'class' and 'parent',")
    if not (taxonomy or others):
        raise NoRuleTable(str(no_rules))

    def read_formulas(known: RuleBase) -> Formulas:
        if not (taxonomy or has_rules) and known.source == str(path):
            raise no_rules
        rules: list[Rule] = []
        for table, rows in others:
            _require_weight_spelt_right(table)
            rules += filter(None, (_rule(table.source, line, row, known) for line, row in rows))
        return Formulas(rules, {} if known.predicates else _derived(path, rules))

    return RuleFile(str(path), taxonomy, _declared(others), read_formulas)


def _is_plainly_ours(keys: Collection[str]) -> bool:
    return parents.fits(keys) or _has_rules(keys) or _has_sentences(keys)


def _taxonomy(path: Location, tables: list[Table]) -> Taxonomy | None:
    """A title or a row of data could pass for the header of levels or paths, so those are looked for last."""
    fitting = [table for table in tables if parents.fits(table.columns)]
    for table in fitting[1:]:
        warn(f"{fitting[0].source} is read, and not {table.source}.")
    if fitting:
        return parents.read(fitting[0])
    unclaimed = {table.source for table in tables if not _is_plainly_ours(table.columns)}
    for form in TABLE_FORMS if unclaimed else ():
        for table in read_tables(path, form.fits):
            if table.source in unclaimed and form.fits(table.columns) and (taxonomy := form.read(table)):
                return taxonomy
    return None


def _declared(tables: list[tuple[Table, list[Row]]]) -> dict[str, Declared]:
    declared: dict[str, Declared] = {}
    for table, rows in tables:
        warn_of_unread_wordings(table)
        for line, row in rows:
            if name := text_cell(row.get("predicate")):
                predicate = predicate_in_row(table.source, line, name, row, predicate_sentences(name))
                is_written = bool(cell_of(row, SENTENCE_COLUMNS))
                earlier = declared.setdefault(name, Declared(predicate, line, is_written))
                if earlier.predicate != predicate:
                    raise located(table.source, line, f"{name!r} has another sentence on line {earlier.line}.")
    return declared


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


def _rule(source: str, line: int, row: dict[str, Any], known: RuleBase) -> Rule | None:
    """None for a row that only gives a predicate's sentence."""
    text, antecedent, consequent = (cell_of(row, names) for names in (_FORMULA, _IF, _THEN))
    name = text_cell(row.get("name"))
    if not (text or antecedent or consequent) and text_cell(row.get("predicate")):
        return None
    try:
        if antecedent and consequent:
            formula = _implication(antecedent, consequent, known)
            name = name or text or render(formula)  # Beside if and then, a `rule` cell is the rule's title.
        elif text and not (antecedent or consequent):
            formula, name = _parsed(text, known), name or " ".join(text.split())
        else:
            raise InputError("a rule needs a formula, or both an 'if' and a 'then'.")
    except InputError as error:
        raise located(source, line, str(error)) from None
    weight = None if is_missing(row.get("weight")) else checked_weight(source, line, row["weight"])
    return Rule(name, formula, weight, line)


def _implication(antecedent: str, consequent: str, known: RuleBase) -> Formula:
    """Sides that have variables are read as one formula, since they share them."""
    if any(_VARIABLES.search(side) and not known.candidates(side) for side in (antecedent, consequent)):
        return _parsed(f"({antecedent}) -> ({consequent})", known)
    return Op("->", (_side(antecedent, known), _side(consequent, known)))


def _side(text: str, known: RuleBase) -> Formula:
    """A cell that holds one predicate, or its denial, needs no quotes."""
    for written, value in ((text, True), (re.sub(r"(?i)^not\s+", "", text), False)):
        if name := (written if written in known.predicates else known.class_named(written)):
            return literal(_parsed(f'"{name}"', known) if known.arity(name) == 2 else name, value)
    if one := _ONE_NAME.fullmatch(text):
        return literal(_parsed(f'"{one[2]}"', known), not one[1])
    return _parsed(text, known)


def _parsed(text: str, known: RuleBase) -> Formula:
    return parse(text, known.predicates or None, lookup=known.class_named, arity=known.arity)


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
    predicates = {name: Predicate(*predicate_sentences(name)) for name in names}
    warn(
        f"{path} gives no sentences, so they are made from the names, as in {predicates[names[0]].text!r} "
        "`loco-ray check --sentences` shows them all."
    )
    return predicates
