"""A rule base in a spreadsheet: rules, a taxonomy and predicates' sentences, in one table or on several sheets."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.english.names import predicate_sentences
from loco_ray.errors import InputError, located
from loco_ray.io.cells import is_missing, name_key, text_cell
from loco_ray.io.rows import table_of_objects
from loco_ray.io.storage import Location
from loco_ray.io.tables import NAMED_COLUMNS, Fits, Table, read_tables, require_holdable
from loco_ray.logic.formula import Formula, Op, literal, render
from loco_ray.progress import warn
from loco_ray.rules.formats.combining import Declared, Formulas, RuleFile
from loco_ray.rules.formats.rule_parts import (
    SENTENCE_COLUMNS,
    checked_weight,
    formula_in,
    has_sentence,
    predicate_in_row,
)
from loco_ray.rules.formats.sheets import Sheet, as_sheet, renamed
from loco_ray.rules.formats.taxonomies import parents, taxonomies_in_tables
from loco_ray.rules.formats.unread_columns import Suspicion, names_in, require_harmless, weights
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase

_USAGE = """
If these are a taxonomy's columns, name them in one of these ways (data.taxonomy.columns in a config):
  --columns name=HEADER --columns parent=HEADER, with --columns id=HEADER if the parents are ids
  --columns level=HEADER --columns level=HEADER, from the top down
  --columns path=HEADER
  --columns name=HEADER alone, for a list of labels
A table of rules takes rule=, or if= and then=, and weight=. A table with no header needs one."""
_FORMULA, _IF, _THEN = ("formula", "rule"), ("if", "antecedent"), ("then", "consequent")
_VARIABLES = re.compile(r"\(\s*[A-Za-z]\d*'*\s*(,\s*[A-Za-z]\d*'*\s*)?\)")
_ONE_NAME = re.compile(r"(?i:(not\s+|~\s*)?(?!.*\b(?:and|or|not)\b))(\w(?:[\w'. -])*)")


class NoRuleTable(InputError):
    """No table of the file holds rules or classes. It may yet be in another form."""

    def __init__(self, message: str, headers: Collection[str] = ()) -> None:
        super().__init__(message)
        self.headers = set(headers)


def read_rule_tables(path: Location, options: TaxonomyConfig, rows: list[dict[str, Any]] | None = None) -> RuleFile:
    """The rules and classes of a file's tables, or of the `rows` that a JSON or YAML document holds."""
    require_holdable(path)
    headers: set[str] = set()
    taken: set[str] = set()
    held: dict[tuple, Sheet] = {}  # Several layouts may try one table, which is read only once.
    named: list[Table] = []
    if rows is not None:  # In a message, the line is the row's number.
        named = [table_of_objects(f"{path}[rows]", list(enumerate(rows, 1)))]
    elif path.suffix.lower() in NAMED_COLUMNS:
        named = read_tables(path, _is_plainly_ours)

    def tables(fits: Fits) -> list[Table]:
        return named or read_tables(path, fits)

    def no_rules() -> NoRuleTable:
        table = tables(lambda keys: len(keys) > 1 and _is_plainly_ours(keys))[0]
        lack = "no 'rule' column, nor 'if' and 'then', nor 'class' and 'parent',"
        return NoRuleTable(str(table.header_error(lack, _USAGE)), table.columns)

    def sheets(fits: Fits, unless: Fits = lambda _: False) -> Iterator[Sheet]:
        for table in tables(lambda keys: fits(renamed(keys, options.columns).values())):
            keys = renamed(table.columns, options.columns).values()
            if table.source not in taken and fits(keys) and not unless(keys):
                place = (table.source, table.line, *table.columns)
                sheet = held[place] = held.get(place) or as_sheet(path, table, options)
                headers.update(table.columns)
                if not _is_a_list_of_labels(path, sheet):
                    yield sheet

    written = list(sheets(_is_plainly_ours, unless=parents.fits))
    taken.update(sheet.source for sheet in written)
    has_rules = any(_has_rules(sheet.columns) for sheet in written)
    taxonomies = taxonomies_in_tables(sheets, is_alone=not written)
    if not (taxonomies or written):
        raise no_rules()

    def read_formulas(known: RuleBase) -> Formulas:
        if not (taxonomies or has_rules) and known.source == str(path):
            raise no_rules()
        rules: list[Rule] = []
        for sheet in written:
            rules += _rules(sheet, known)
        return Formulas(rules, {} if known.predicates else _derived(path, rules))

    return RuleFile(str(path), taxonomies, _declared(written), read_formulas, headers=headers)


def _is_plainly_ours(keys: Collection[str]) -> bool:
    return parents.fits(keys) or _has_rules(keys) or _has_sentences(keys)


def _is_a_list_of_labels(path: Location, sheet: Sheet) -> bool:
    """Whether what passed for a table's one header, such as "rule" or "name", is a label among others."""
    if len(sheet.columns) > 1 or sheet.named:
        return False
    (key,) = sheet.columns
    if key in _FORMULA:
        return all(_ONE_NAME.fullmatch(cell) for cell in sheet.cells(key)) and sheet.line not in (None, 1)
    return path.suffix.lower() == ".txt" and (sheet.line != 1 or not any(">" in cell for cell in sheet.cells(key)))


def _declared(sheets: list[Sheet]) -> dict[str, Declared]:
    declared: dict[str, Declared] = {}
    for sheet in sheets:
        for line, row in sheet.rows:
            if name := text_cell(row.get("predicate")):
                predicate = predicate_in_row(sheet.source, line, name, row, predicate_sentences(name))
                earlier = declared.setdefault(name, Declared(predicate, line, has_sentence(row)))
                if earlier.predicate != predicate:
                    raise located(sheet.source, line, f"{name!r} has another sentence on line {earlier.line}.")
    return declared


def _has_rules(keys: Collection[str]) -> bool:
    formula, antecedent, consequent = (any(key in keys for key in names) for names in (_FORMULA, _IF, _THEN))
    return formula or (antecedent and consequent)


def _has_sentences(keys: Collection[str]) -> bool:
    return "predicate" in keys and "subject" not in keys and ("text" in keys or "sentence" in keys)


def _rules(sheet: Sheet, known: RuleBase) -> list[Rule]:
    """The sheet's rules, once its other columns prove harmless. Beside a formula, a `rule` cell is the rule's name."""
    roles = [sheet.pick(role, usual)[:1] or [""] for role, usual in (("rule", _FORMULA), ("if", _IF), ("then", _THEN))]
    columns = [column for (column,) in roles]
    rules = {}
    for line, row in sheet.rows:
        name = text_cell(row.get("name")) or (text_cell(row.get("rule")) if "rule" not in columns else "")
        if rule := _rule(sheet.source, line, row, name, [text_cell(row.get(column)) for column in columns], known):
            rules[line] = rule
    used = [
        *columns,
        "rule",
        "name",
        "weight",
        "predicate",
        *(SENTENCE_COLUMNS if "predicate" in sheet.columns else ()),
    ]
    suspicions = [weights(sheet), _further_parts(sheet, rules, known)] if rules else []
    require_harmless(sheet, used, *suspicions)
    return list(rules.values())


def _further_parts(sheet: Sheet, rules: dict[int, Rule], known: RuleBase) -> Suspicion:
    """Suspects a column that names predicates which its rows' rules do not hold."""
    names = set(map(name_key, [*known.predicates, *(name for rule in rules.values() for name in rule.names)]))

    def suspicion(_: str, cells: list[str]) -> str | None:
        strangers = []
        for (line, _row), cell in zip(sheet.rows, cells, strict=True):
            if cell and line in rules:
                named = {name for name in names_in(cell) if name in names and not name.isdigit()}
                strangers.append(bool(named - set(map(name_key, rules[line].names))))
        if strangers and sum(strangers) * 2 > len(strangers):
            return "names predicates, so it could be part of a rule. Write each rule whole."
        return None

    return suspicion


def _rule(source: str, line: int, row: dict[str, Any], name: str, cells: list[str], known: RuleBase) -> Rule | None:
    """The row's rule, or None if it only gives a predicate's sentence."""
    text, antecedent, consequent = cells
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
    """The rule in an `if` and a `then`. Sides with variables share them, so they are parsed together."""
    if any(_VARIABLES.search(side) and not known.candidates(side) for side in (antecedent, consequent)):
        return _parsed(f"({antecedent}) -> ({consequent})", known)
    return Op("->", (_side(antecedent, known), _side(consequent, known)))


def _side(text: str, known: RuleBase) -> Formula:
    """The formula in an `if` or a `then`. One predicate, or its denial, needs no quotes there."""
    for written, value in ((text, True), (re.sub(r"(?i)^not\s+", "", text), False)):
        if name := (written if written in known.predicates else known.class_named(written)):
            return literal(_parsed(f'"{name}"', known) if known.arity(name) == 2 else name, value)
    if one := _ONE_NAME.fullmatch(text):
        return literal(_parsed(f'"{one[2]}"', known), not one[1])
    return _parsed(text, known)


def _parsed(text: str, known: RuleBase) -> Formula:
    return formula_in(text, known, is_open=True)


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
