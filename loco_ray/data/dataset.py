"""`Dataset`: the entities that a command is about, and what is known of them, from any mix of tables."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from loco_ray.config.data import ColumnsConfig, TextsConfig
from loco_ray.data.closure import facts_of, stated_facts
from loco_ray.data.entity_columns import key_for, named_roles
from loco_ray.data.facts import FactTable, read_fact_table
from loco_ray.data.items.reading import Items, read_items
from loco_ray.data.items.table import Habits
from loco_ray.data.roster import ListedPair, read_pairs, read_roster, require_known
from loco_ray.errors import InputError
from loco_ray.io.storage import Location
from loco_ray.io.tables import read_table
from loco_ray.records import Case, Facts, by_row, joined_facts
from loco_ray.rules.cases import Fact, Item, cases_of, declaring, speaking_of_texts
from loco_ray.rules.groups import Roster, group_cases, naming_texts, with_pairs_to_ask
from loco_ray.rules.rulebase import RuleBase


@dataclass
class Dataset:
    rule_base: RuleBase
    """Without the relations that neither a rule nor a table uses."""
    roster: Roster = field(default_factory=Roster)
    items: Sequence[Item] = ()
    """Those whose labels are not among `fact_tables`, since a large taxonomy makes thousands of each."""
    fact_tables: list[FactTable] = field(default_factory=list)
    listed_pairs: list[ListedPair] = field(default_factory=list)
    """The rows that name a pair, in order, with their cells."""
    closes: bool = True
    """Whether what an item's labels and the rules omit is false."""
    source: object = "items"

    @property
    def stated(self) -> list[Fact]:
        """The facts as they are written, each with its line."""
        return stated_facts(self.items) + [fact for table in self.fact_tables for fact in table.listed()]

    @cached_property
    def facts(self) -> Facts:
        """All facts, with those that the items' labels imply. A fact that is listed by itself overrules a label."""
        declared = declaring(self.rule_base, (name for item in self.items for name in item.stated))
        facts = facts_of(declared, self.items, self.source, self.closes) if self.items else {}
        for table in self.fact_tables:
            facts = joined_facts(facts, table.by_subject())
        return facts

    @cached_property
    def texts(self) -> dict[str, str]:
        """What a report shows beside a subject: its text, or with relations its group's."""
        if self.rule_base.relates:
            return self.roster.contexts
        return {name: text for (_, name), text in self.roster.texts.items() if text}

    @property
    def worded(self) -> RuleBase:
        """The rule base for sentences that people read."""
        if self.rule_base.relates:
            return naming_texts(self.rule_base, self.roster)
        return speaking_of_texts(self.rule_base, self.texts, TextsConfig().called)

    def require_ids_like(self, subjects: Collection[str]) -> None:
        """Stops where a belief table's subjects seem to spell or count the items' ids in another way."""
        if isinstance(self.items, Items):
            self.items.require_ids_like(set(subjects))

    def cases(self, with_facts: bool = True) -> list[Case]:
        """What a model is asked about: each subject, or each group with the pairs that occur, or else with all."""
        facts = self.facts if with_facts else {}
        if not self.rule_base.relates:
            return cases_of({item.subject: {} for item in self.items} | facts, self.texts)
        groups = group_cases(
            self.rule_base, by_row(facts), [*self.roster.entity_rows(), *self.roster.pairs], self.roster
        )
        return list(groups if any(group.pairs for group in groups) else map(with_pairs_to_ask, groups))


def read_dataset(
    rule_base: RuleBase,
    items: Location | None = None,
    facts: Location | None = None,
    pairs: Location | None = None,
    columns: ColumnsConfig | None = None,
    habits: Habits | None = None,
    closes: bool = True,
    with_labels: bool = True,
) -> Dataset:
    """The `Dataset` of these files. `habits` are those of the model that is to be asked, if any."""
    dataset = Dataset(rules_in_use(rule_base, [items, facts, pairs], columns), closes=closes, source=items)
    rule_base = dataset.rule_base
    if pairs and not rule_base.relates:
        raise InputError(f"pairs are for relations, and {rule_base.source} has no sentence with {{x}} and {{y}}.")
    if items and rule_base.relates:
        roster, labels, listed = read_roster(items, rule_base, columns, habits, closes, with_labels=with_labels)
        dataset.roster, dataset.fact_tables, dataset.listed_pairs = roster, [FactTable.of(labels)], listed
    elif items:
        dataset.items = read_items(items, rule_base, columns, habits, with_labels=with_labels)
        dataset.roster = Roster({("", item.subject): item.text for item in dataset.items})
    if pairs:
        dataset.listed_pairs = read_pairs(pairs, rule_base, dataset.roster, columns)
        dataset.roster.pairs = list(dict.fromkeys(pair.row for pair in dataset.listed_pairs))
    if facts:
        table = read_fact_table(facts, rule_base, columns, for_a_model=habits is not None and not items)
        if dataset.roster.has_texts:
            require_known(facts, ((fact.row, fact.line) for fact in table.listed()), dataset.roster)
        dataset.fact_tables.append(table)
    return dataset


def rules_in_use(rule_base: RuleBase, tables: Iterable[Location | None], columns: ColumnsConfig | None) -> RuleBase:
    """The rule base without its relations, if no rule mentions one and none of the tables has pairs."""
    if rule_base.in_use(has_pairs=False) is rule_base:
        return rule_base
    return rule_base.in_use(any(lists_pairs(path, columns) for path in tables if path))


def lists_pairs(path: Location, columns: ColumnsConfig | None) -> bool:
    """Whether the file is a table with a column of objects."""

    def has_objects(keys: Iterable[str]) -> bool:
        return bool(key_for("object", list(keys), named_roles(columns)))

    with suppress(InputError):  # It is no table, or its own reader will say what is wrong.
        return has_objects(read_table(path, has_objects).columns)
    return False
