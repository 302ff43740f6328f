"""Items with their labels."""

from collections.abc import Collection, Sequence

from loco_ray.config.data import ColumnsConfig, columns_flag
from loco_ray.data.entity_columns import require_one_spelling
from loco_ray.data.items.annotators import Said
from loco_ray.data.items.column_names import may_hold_ids
from loco_ray.data.items.labels import Labels
from loco_ray.data.items.table import Habits, ItemRow, ItemTable
from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.io.names import INDEX
from loco_ray.io.storage import Location
from loco_ray.io.tables import require_holdable
from loco_ray.progress import warn
from loco_ray.records import RowId
from loco_ray.rules.cases import Item
from loco_ray.rules.rulebase import RuleBase

_STRAY_REPEATS = 0.02
"""Up to this share of the rows, texts that recur with other labels are the noise that any labelled data has."""


class Items(list[Item]):
    def __init__(self, source: object, case_matters: bool) -> None:
        super().__init__()
        self._source, self._case_matters = source, case_matters
        self.has_made_up_ids = False
        """Whether they are numbered from 1 only because the table has no ids, and the user gave no `first_id`."""
        self.other_ids: dict[str, list[str]] = {}
        """Where the ids are only row numbers, the ids that each setting such as `first_id=0` would give instead."""

    def require_ids_like(self, subjects: Collection[str]) -> None:
        """Stops where the beliefs' `subjects` seem to spell the ids, or to count the rows, in another way."""
        self._require_spelt_like(subjects)
        own = [item.subject for item in self]
        matches = sum(each in subjects for each in own)
        for setting, ids in self.other_ids.items():
            others = sum(each in subjects for each in ids)
            is_from_zero = self.has_made_up_ids and setting == "first_id=0" and "0" in subjects
            is_named_column = setting.startswith("subject=") and ids != own and others == matches > 0
            if others > matches or is_from_zero or is_named_column:
                given = "first_id=1" if self.has_made_up_ids else f"subject={INDEX}"
                raise located(
                    self._source,
                    None,
                    f"these rows have no column of ids, so the first is {own[0]!r}, but the beliefs seem to call it "
                    f"{ids[0]!r}. If they do, use {columns_flag(setting)}. If not, use {given} in its place.",
                )

    def _require_spelt_like(self, subjects: Collection[str]) -> None:
        """Stops where an id and a subject differ only in case, or by the `.0` that pandas may add."""
        missed = [item for item in self if item.subject not in subjects]
        spare = set(subjects) - {item.subject for item in self} if missed else ()
        spellings = {subject.lower().removesuffix(".0"): subject for subject in spare}
        for item in missed:
            other = spellings.get(item.subject.lower().removesuffix(".0"))
            if other and not (self._case_matters and other.lower() == item.subject.lower()):
                cause = f"no belief is about {item.subject!r}, but some are about {other!r}. Spell the ids alike"
                advice = f", or use {columns_flag('case=matters')}." if other.lower() == item.subject.lower() else "."
                raise located(self._source, item.line, cause + advice)


def read_items(
    path: Location,
    rule_base: RuleBase,
    columns: ColumnsConfig | None = None,
    habits: Habits | None = None,
    *,
    with_labels: bool = True,
) -> Items:
    """Each item once. Rows that repeat an item add to its labels, unless they are different annotators'."""
    require_holdable(path)
    table = ItemTable(path, rule_base, columns, habits)
    rows, source = list(table), table.table.source
    if not rows:
        raise located(source, None, "holds no items.")
    labels = Labels(table, rows, rule_base) if with_labels else None
    is_judged = bool(labels and labels.annotator_column) or bool(table.export and table.export.groups_by_text)
    groups = _rows_by_item(rows, by_text=is_judged and table.ids_count_rows)
    splits = table.splits(rows) if labels else [None] * len(rows)
    if labels:
        labels.require_no_unnamed_annotators(groups)
    items = Items(source, bool(table.settings.case))
    ids: set[str] = set()
    for numbers in groups:
        line, subject, text, _, _, known = rows[numbers[0]]
        if other := next((number for number in numbers if splits[number] != splits[numbers[0]]), None):
            raise located(source, rows[other].line, f"{subject!r} has another split on line {line}.")
        said = labels.of(numbers) if labels else Said({}, False, line)
        lines = dict.fromkeys(said.stated, said.line) | dict(said.lines) if numbers[1:] else said.lines
        # Two products may have one name. The model sees only their texts.
        unique = f"{subject} (line {line})" if subject in ids else subject
        stated = {**said.stated, **rule_base.policy.known_in(known)} if known else said.stated
        items.append(Item(unique, text, stated, said.is_closed, splits[numbers[0]], line, lines=lines))
        ids.add(subject)
    # With different texts they are plainly different items, and without labels nothing is lost between them.
    labelled = ((RowId(item.subject, "", "", item.text), item.line) for item in items if item.stated or item.is_closed)
    require_one_spelling(source, labelled, table.settings)
    if "object" in table.other_columns and not rule_base.candidates("object"):
        warn(f"{source}: the 'object' column means nothing, since no sentence in {rule_base.source} has {{y}}.")
    if table.ids_count_rows and table.settings.first_id is None:
        if not rule_base.policy.fields:  # With other fields, a text may well have other labels.
            _account_for_repeated_texts(table, items)
        items.has_made_up_ids = not table.has_ids
        items.other_ids = _other_ids(table, rows, [numbers[0] for numbers in groups])
    return items


def _rows_by_item(rows: Sequence[ItemRow], by_text: bool) -> list[list[int]]:
    groups: dict[tuple, list[int]] = {}
    for number, row in enumerate(rows):
        groups.setdefault(("" if by_text else row.subject, row.text, *row.known.items()), []).append(number)
    return list(groups.values())


def _other_ids(table: ItemTable, rows: Sequence[ItemRow], firsts: Sequence[int]) -> dict[str, list[str]]:
    names = {key: name for key, name in table.other_columns.items() if may_hold_ids(key)}
    ids = {f"subject={name}": [text_cell(rows[row].cells.get(key)) for row in firsts] for key, name in names.items()}
    ids |= {f"first_id={start}": [str(row + start) for row in firsts] for start in (0, 1)}
    return {setting: each for setting, each in ids.items() if len(set(each)) == len(each)}


def _account_for_repeated_texts(table: ItemTable, items: Sequence[Item]) -> None:
    """Stops or warns where rows with no ids give one text different labels: each would deny the others'."""
    first: dict[str, Item] = {}
    labelled = [item for item in items if item.is_closed]
    again = [place for place, item in enumerate(labelled) if first.setdefault(item.text, item).stated != item.stated]
    if not again:
        return
    item, source = labelled[again[0]], table.table.source
    cause = f"this text has other labels on line {first[item.text].line}" + f", as {len(again):,} have" * bool(
        again[1:]
    )
    follow_their_text = all(labelled[place - 1].text == labelled[place].text for place in again)
    if table.is_plain and (follow_their_text or len(again) > _STRAY_REPEATS * len(labelled)):
        name = table.table.columns[table.column("text") or ""]
        apart = f"subject={INDEX}" if table.has_ids else "first_id=1"
        raise located(
            source,
            item.line,
            f"{cause}, and the rows have no ids. "
            f"If each row is an item of its own, use {columns_flag(apart)}. "
            f"If a text's rows add to its labels, give them one id, or name {name!r} as both the subject and the text.",
        )
    warn(f"{source}:{item.line}: {cause}. Each row is an item of its own.")
