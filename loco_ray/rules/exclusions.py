"""Whether some rules say just that an entity is in one pair at most, however they are written."""

from itertools import permutations
from weakref import WeakKeyDictionary

from loco_ray.logic.formula import Formula, Op, conjoin, negate
from loco_ray.logic.sat import Theory
from loco_ray.records import Atom, Entity, GroupCase
from loco_ray.rules.grounding import ground
from loco_ray.rules.rulebase import RuleBase

Exclusions = dict[str, list[str]]
"""Each kind that the rules imply, with the names of the rules that do."""

# Two true pairs may not share their subject, share their object, follow each other, or be each other's reverse.
_PAIRS = {"subject": ("xy", "xz"), "object": ("xz", "yz"), "chain": ("xy", "yz"), "reverse": ("xy", "yx")}
_THREE = GroupCase("", tuple(map(Entity, "xyz")))
_known: WeakKeyDictionary[RuleBase, Exclusions] = WeakKeyDictionary()


def exclusions_of(component: RuleBase) -> Exclusions:
    """The kinds of exclusion that these connected rules state. Empty if they say anything else but `symmetric`."""
    is_plain = len(component.predicates) == len(component.relations) == 1 and component.widest_rule == 3
    if not is_plain or any(rule.weight is not None for rule in component.rules):
        return {}
    if component not in _known:
        _known[component] = _find(component)
    return _known[component]


def _find(component: RuleBase) -> Exclusions:
    (relation,), stated = component.relations, ground(component, _THREE).rules
    by_name = {rule.name: [each.formula for each in stated if each.name == rule.name] for rule in stated}
    everything = [rule.formula for rule in stated]

    def atoms(pairs: tuple[str, str]) -> list[tuple[Atom, ...]]:
        orders = (dict(zip("xyz", order, strict=True)) for order in permutations(range(3)))
        return [tuple(Atom(relation, (at[pair[0]], at[pair[1]])) for pair in pairs) for at in orders]

    kinds = {kind: conjoin(negate(Op("&", both)) for both in atoms(pairs)) for kind, pairs in _PAIRS.items()}
    kinds["symmetric"] = conjoin(Op("->", both) for both in atoms(_PAIRS["reverse"]))
    implied = {kind: formula for kind, formula in kinds.items() if _implies(everything, formula)}
    is_never_true = {"reverse", "symmetric"} <= implied.keys()
    if (
        is_never_true
        or not implied.keys() & {"subject", "object"}
        or not _implies([*implied.values()], conjoin(everything))
    ):
        return {}
    return {
        kind: [name for name, own in by_name.items() if _implies(own, formula)] or list(by_name)
        for kind, formula in implied.items()
    }


def _implies(formulas: list[Formula], other: Formula) -> bool:
    return not Theory([*formulas, negate(other)]).allows({})
