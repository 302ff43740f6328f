"""The cases of a rule base with relations: groups of entities, made from the rows of tables."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from math import comb, perm

from loco_ray.records import EVERY_SUBJECT, Entity, Focus, GroupCase, RowId
from loco_ray.rules.absent_pairs import with_pairs_that_matter
from loco_ray.rules.graph import require_pairs
from loco_ray.rules.joins import require_tuples
from loco_ray.rules.rulebase import RuleBase

EntityId = tuple[str, str]
"""A group and a name. One name in two groups is two entities."""

MOST_IN_A_CIRCUIT = 5
"""Entities. The circuit of an order has 2,185 elements for five, and 34,567 for six."""


@dataclass
class Roster:
    """What a table of items says of groups, beside any facts."""

    texts: dict[EntityId, str] = field(default_factory=dict)
    """Every entity, with an empty text where it has only a name."""
    contexts: dict[str, str] = field(default_factory=dict)
    pairs: list[RowId] = field(default_factory=list)
    """Those that are listed, as rows with no predicate."""
    splits: dict[RowId, str] = field(default_factory=dict)
    """Of the rows that name one."""

    @property
    def has_texts(self) -> bool:
        return any(self.texts.values())

    @property
    def pair_count(self) -> int:
        """How many pairs are listed, or else how many the groups have."""
        return len(self.pairs) or sum(comb(size, 2) for size in Counter(group for group, _ in self.texts).values())

    def entity_rows(self) -> list[RowId]:
        return [RowId(name, "", "", group) for group, name in self.texts]


def as_one_case(rule_base: RuleBase, rows: Iterable[RowId], roster: Roster | None = None) -> GroupCase:
    """The entities and the pairs that occur in these rows, of however many groups."""
    texts = roster.texts if roster else {}
    places: dict[EntityId, int] = {}
    pairs: dict[tuple[int, int], None] = {}
    owned = set()
    for subject, predicate, other, group in rows:
        if group and predicate in rule_base.propositions:
            owned.add((group, predicate))
        if subject != EVERY_SUBJECT:
            first = places.setdefault((group, subject), len(places))
            if other:
                pairs[first, places.setdefault((group, other), len(places))] = None
    entities = tuple(Entity(name, texts.get((group, name), ""), group) for group, name in places)
    groups = {entity.group for entity in entities}
    name = groups.pop() if len(groups) == 1 else ""
    context = roster.contexts.get(name, "") if roster else ""
    owned.update((name, proposition) for proposition in rule_base.propositions if context)
    return GroupCase(name, entities, {}, frozenset(owned), tuple(pairs), context)


def group_cases(
    rule_base: RuleBase, facts: Mapping[RowId, bool], rows: Iterable[RowId] = (), roster: Roster | None = None
) -> list[GroupCase]:
    """A case for each group of the facts and the other rows, with the facts that hold for all groups too."""
    common = {row: value for row, value in facts.items() if is_for_all_groups(row)}
    by_group: dict[str, list[RowId]] = {}
    for row in chain(rows, facts):
        if not is_for_all_groups(row):
            by_group.setdefault(row.group, []).append(row)
    cases = []
    for own in by_group.values():
        known = common | {row: facts[row] for row in own if row in facts}
        case = as_one_case(rule_base, own, roster)
        if case.entities:
            cases.append(replace(case, facts=known))
    return cases


def with_pairs_to_ask(case: GroupCase) -> GroupCase:
    """The case with the pairs to ask about: those that occur, or all where none does."""
    return case if case.pairs else replace(case, pairs=None)


def cases_to_solve(component: RuleBase, rows: Sequence[RowId]) -> Iterator[tuple[GroupCase, list[RowId]]]:
    """The cases whose answers depend on each other under these connected rules, each with its rows.

    They are the groups, with those that share a proposition as one; or single pairs, if no rule spans more.
    """
    own = [row for row in rows if row.predicate in component.predicates]
    stands_alone = {predicate.arity for predicate in component.predicates.values()} == {component.widest_rule}
    propositions = component.propositions
    owned = {(row.group, row.predicate) for row in own if row.group and row.predicate in propositions}
    owned_by = Counter(group for group, _ in owned)
    parts: dict[object, list[RowId]] = {}
    for row in own:
        if stands_alone:
            parts.setdefault(row.pair, []).append(row)
        else:
            parts.setdefault(row.group if owned_by[row.group] == len(propositions) else None, []).append(row)
    for part in parts.values():
        case = as_one_case(component, part)
        # A group whose rows are all of propositions needs an entity, for the rules to be put to.
        empty = {group for group, _ in case.owned} - {entity.group for entity in case.entities}
        stand_ins = [Entity(EVERY_SUBJECT, "", group) for group in sorted(empty or ([] if case.entities else [""]))]
        case = replace(case, entities=(*case.entities, *stand_ins)) if stand_ins else case
        yield with_pairs_that_matter(component, case), part


def is_for_all_groups(row: RowId) -> bool:
    return row.subject == EVERY_SUBJECT and not row.group


def require_groundable_groups(rule_base: RuleBase, cases: Iterable[GroupCase]) -> None:
    """Refuses a group whose answers could not be checked, before a model is asked for them."""
    widest = rule_base.widest_rule
    for case in cases:
        if case.pairs is None:
            require_pairs(comb(len(case.entities), 2))
            require_tuples("the rules", perm(len(case.entities), widest))
        elif widest > 2:
            degrees = Counter(chain.from_iterable(case.pairs))
            require_tuples("the rules", sum(min(degrees[first], degrees[second]) for first, second in case.pairs))


def focus(case: GroupCase, places: Iterable[int]) -> Focus:
    entities = tuple(case.entities[place] for place in places)
    return Focus(case.id, entities, context=case.context)


def naming_texts(rule_base: RuleBase, roster: Roster) -> RuleBase:
    """The rule base for sentences that people read, in which a text goes by its id."""
    ids = {name: name for (_, name), text in roster.texts.items() if text}
    return replace(rule_base, wordings=ids | rule_base.wordings) if ids else rule_base
