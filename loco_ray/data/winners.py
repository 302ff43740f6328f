"""Reads a winner table, as Chatbot Arena, MT-Bench, AlpacaEval and LLMFAO write them, as askings of a relation."""

from functools import reduce
from operator import add

import numpy as np

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.entity_columns import LIKE_A_GROUP, id_restorer, key_for, named_roles
from loco_ray.data.keyed import Keyed, checked
from loco_ray.data.verdicts import ANY_ORDER, IMPLIED, JUDGE_NAMES
from loco_ray.data.winner_columns import Pair, is_alpaca_eval, pair_of, shares_in, texts_of, verdict_keys
from loco_ray.errors import located
from loco_ray.io.cells import flat_cell, text_cell
from loco_ray.io.coded import Coded, numbered
from loco_ray.io.columns import Columns
from loco_ray.io.names import key_among
from loco_ray.progress import warn
from loco_ray.rules.built_in import JUDGING
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import traits_of


def winners_in(table: Columns, rule_base: RuleBase | None, columns: ColumnsConfig) -> Keyed | None:
    """A key for each verdict, whose subject was shown first. None for a table of another kind."""
    header = table.header
    is_other = rule_base and (not rule_base.relations or any(map(rule_base.candidates, header.columns)))
    verdicts = verdict_keys(header.columns, columns) if table.by_key else ()
    if not verdicts or (is_other and not columns.winner):
        return None
    if not (pair := pair_of(table, verdicts, columns)):
        if "subject" in header.columns and not columns.winner:
            return None
        cause = "which two columns hold the pair? Name them with --columns subject=NAME --columns object=NAME."
        raise located(header.source, header.line, cause)
    rule_base = rule_base or JUDGING
    if len(leads := traits_of(rule_base, with_soft=True).leads) != 1:
        cause = f"this table names winners, so {rule_base.source} must have just one relation that is asymmetric."
        raise located(header.source, header.line, cause)
    first, second = map(table.text, pair)
    names = first + second.map(id_restorer(second.values, first.values))
    if (place := names.first_row(lambda name: not name)) is not None:
        raise table.error(place % table.size, f"{header.columns[pair[place // table.size]]!r} is empty.")
    rows = np.flatnonzero(names.codes[: table.size] != names.codes[table.size :])
    if len(rows) < table.size:
        warn(f"{header.source}: {table.size - len(rows):,} rows compare an entity with itself, and are left out.")
    shares = [each[rows] for each in shares_in(table, verdicts, pair, columns)]
    # Each part has a predicate, whether its pairs are turned round, its values and its form.
    parts = []
    form = ANY_ORDER if is_alpaca_eval(verdicts, pair) or pair.first in verdicts else ""
    for is_turned, share in zip((False, True), shares, strict=False):
        for name, is_back, values in _answers(rule_base, leads[0], 1 - share if is_turned else share):
            parts.append((name, is_turned != is_back, values, IMPLIED if is_back else form))
    predicates, are_turned, values_of_parts, forms = zip(*parts, strict=True)
    turned, all_rows = np.repeat(are_turned, len(rows)), np.tile(rows, len(parts))
    group, read = _groups(table, columns)
    predicate, form_of = (reduce(add, (Coded.constant(x, len(rows)) for x in each)) for each in (predicates, forms))
    sides = (names.take(all_rows + table.size * each) for each in (turned, ~turned))
    keys = Keys(next(sides), predicate, next(sides), group.take(all_rows))
    added = {"form": form_of} if any(forms) else {}
    if judge := _judge_key(table, columns):
        added["source"] = table.cells(judge).map(_judge_name).take(all_rows)
    if texts := texts_of(table, pair):
        added["longer"] = _longer(table, texts, all_rows, turned)
    read += [key for key in pair if key not in verdicts] + ["source"] * (judge == "source")
    return checked(Keyed(table, rule_base, keys, np.concatenate(values_of_parts), all_rows, read, added, True), columns)


def _answers(rule_base: RuleBase, lead: str, shares: np.ndarray) -> list[tuple[str, bool, np.ndarray]]:
    """What verdicts say under these rules: each predicate, whether of the pair turned round, and its values."""
    traits = traits_of(rule_base, with_soft=True)
    if lead in traits.asymmetric and lead in traits.total:
        return [(lead, False, shares)]
    if not (tie := traits.tie_of(lead)):
        return [(lead, False, shares), (lead, True, 1 - shares)]
    tied = np.where(np.isnan(shares), np.nan, shares == 0.5)
    return [(lead, False, shares - tied / 2), (lead, True, 1 - shares - tied / 2), (tie, False, tied)]


def _judge_key(table: Columns, columns: ColumnsConfig) -> str:
    if columns.annotator and not key_among(table.by_key, columns.annotator):
        raise table.header.lacking(columns.annotator)
    names = [columns.annotator] if columns.annotator else JUDGE_NAMES
    return key_among(table.by_key, *(name for name in names if not columns.ignores(name)))


def _judge_name(cell: object) -> str:
    """The judge's name. MT-Bench lists a judge's model and its prompt."""
    return text_cell(cell[0] if isinstance(cell, list) and cell else cell)


def _longer(table: Columns, texts: Pair, rows: np.ndarray, turned: np.ndarray) -> Coded:
    first, second = (table.cells(key).apply(lambda cell: len(text_cell(flat_cell(cell))), int) for key in texts)
    return Coded(["", "subject", "object"], np.sign((first - second)[rows] * np.where(turned, -1, 1)) % 3)


def _groups(table: Columns, columns: ColumnsConfig) -> tuple[Coded, list[str]]:
    """A winner table's groups, and the keys of the columns that they stand for, cell for cell.

    Unless a column is named or called `group`, they are its questions, and the turns of those.
    """
    if key := key_for("group", table.by_key, named_roles(columns)):
        return table.text(key), [key]
    if columns.group:
        raise table.header.lacking(columns.group)
    usable = [key for key, name in table.header.columns.items() if not columns.ignores(name)]
    alike = [key for key in usable if key.removesuffix("_id") in LIKE_A_GROUP]
    alike = [key for key in alike if key.endswith("id")] or alike
    alike.sort(key=lambda key: -len(table.text(key).values))
    group = Coded.constant("", table.size)
    read: list[str] = []
    for key in [*alike, "turn"] if alike and "turn" in usable else alike:
        firsts, codes = numbered(group.codes, table.text(key).codes)
        if not read or len(firsts) > len(group.values):
            parts = zip(group.cells(firsts), table.text(key).cells(firsts), strict=True)
            group = Coded([f"{one}, {key} {other}" if read else other for one, other in parts], codes)
            read.append(key)
    return group, read if len(read) == 1 else []
