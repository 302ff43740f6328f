"""What an item's labels say about the predicates that they do not name."""

from collections.abc import ItemsView, Iterator, Mapping, Sequence

from loco_ray.errors import located
from loco_ray.logic.formula import TRUE, Formula, conjoin, negate, substitute, variables
from loco_ray.logic.sat import Theory
from loco_ray.records import Facts
from loco_ray.rules.cases import Fact, Item, declaring
from loco_ray.rules.check import find_conflicts
from loco_ray.rules.grounding import ANY_SUBJECT, GroundRules, ground
from loco_ray.rules.rulebase import RuleBase


class ClosedFacts(Mapping[str, bool]):
    """Every predicate is false but the true and the open ones, which alone are stored: a taxonomy has thousands."""

    def __init__(self, predicates: Mapping[str, object], true: frozenset[str], open_ones: frozenset[str]) -> None:
        self._predicates, self._true, self._open = predicates, true, open_ones

    def __getitem__(self, name: str) -> bool:
        if name in self._open or name not in self._predicates:
            raise KeyError(name)
        return name in self._true

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._predicates if name not in self._open)

    def __len__(self) -> int:
        return len(self._predicates) - len(self._open)

    def items(self) -> ItemsView[str, bool]:
        """All the facts at once, which is far quicker than asking for each."""
        facts = dict.fromkeys(self._predicates, False) | dict.fromkeys(self._true, True)
        for name in self._open:
            del facts[name]
        return facts.items()


def facts_of(rule_base: RuleBase, items: Sequence[Item], source: object, closes: bool = True) -> Facts:
    """Each item's facts: what it states, what the rules make of that, and if it `closes`, what is then false."""
    rules = ground(rule_base, ANY_SUBJECT)
    theory = rules.theory
    alike: dict[tuple, Mapping[str, bool]] = {(frozenset(), False): {}}
    facts = {}
    for item in items:
        key = (frozenset(item.stated.items()), item.is_closed and closes)
        if key not in alike:
            if not theory.allows(item.stated):
                conflict = find_conflicts(rule_base, stated_facts([item])).conflicts[0]
                raise located(source, item.line, conflict.explain(rule_base))
            forced = theory.forced(item.stated)
            alike[key] = _closed(rule_base, rules, forced) if key[1] else forced
            if key[1] and rule_base.policy:
                alike[key] = theory.forced(forced | dict(alike[key].items()))
        facts[item.subject] = alike[key]
    return facts


def listed_facts(rule_base: RuleBase, items: Sequence[Item], closes: bool = True) -> list[Fact]:
    """`facts_of` as a list. An item that contradicts the rules gives only what it states, for `check` to find."""
    rule_base = declaring(rule_base, (name for item in items for name in item.stated))
    theory = ground(rule_base, ANY_SUBJECT).theory
    table = facts_of(rule_base, [item for item in items if theory.allows(item.stated)], rule_base.source, closes)
    return stated_facts([item._replace(stated=table.get(item.subject, item.stated)) for item in items])


def stated_facts(items: Sequence[Item]) -> list[Fact]:
    facts = []
    for item in items:
        for name, value in item.stated.items():
            facts.append(Fact(item.subject, name, value, item.split, item.lines.get(name, item.line)))
    return facts


def _closed(rule_base: RuleBase, rules: GroundRules, forced: dict[str, bool]) -> Mapping[str, bool]:
    """The facts with every other predicate false, but for those among which the rules leave a choice."""
    open_ones = set(rule_base.propositions - forced.keys())  # They say nothing of the item.
    assumed = {name: False for name in rule_base.predicates if name not in forced and name not in open_ones}
    unsure = rules.touching(open_ones) if rules.theory.allows(forced | assumed) else rules.hard
    while unsure:
        needed: set[str] = set()
        for rule in unsure:
            if rule.weight is None:
                needed.update(_needed_by(substitute(rule.formula, forced), assumed))
        for name in needed:
            del assumed[name]
        open_ones |= needed
        unsure = rules.touching(needed)
    true = frozenset(name for name, value in forced.items() if value)
    return ClosedFacts(rule_base.predicates, true, frozenset(open_ones))


def _needed_by(formula: Formula, assumed: Mapping[str, bool]) -> list[str]:
    """Assumed predicates of which one must be true for some way of obeying the formula; none if there are none."""
    closed = substitute(formula, assumed)
    if closed in (TRUE, formula):
        return []
    lost_ways = Theory([conjoin([formula, negate(closed)])])
    if not lost_ways.allows({}):
        return []
    return lost_ways.clash({}, {name: False for name in variables(formula) if name in assumed}) or []
