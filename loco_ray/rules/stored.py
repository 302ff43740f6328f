"""A rule base as a run or an export keeps it, whatever format it was read from."""

from collections.abc import Sequence
from typing import Any

from loco_ray.config.migrate import migrated_rule_base
from loco_ray.english.templates import Wording
from loco_ray.errors import located
from loco_ray.io.files import hash_json, read_json, require_format, write_json
from loco_ray.io.storage import Location
from loco_ray.logic.formula import Formula, rename, shape_of
from loco_ray.logic.parser import MAX_DEPTH, parse
from loco_ray.records import Atom, Limits
from loco_ray.rules.policy import Comparison, Policy
from loco_ray.rules.rulebase import Class, Predicate, Rule, RuleBase

FILE_NAME = "rule-base.json"
FORMAT_VERSION = 4


def store_rules(folder: Location, rule_base: RuleBase) -> None:
    write_json(folder / FILE_NAME, _document(rule_base))


def content_hash(rule_base: RuleBase) -> str:
    """The same whatever comments and layout its files have. Order counts, since packs follow it."""
    return hash_json([list(rule_base.predicates), _document(rule_base) | {"format_version": None, "limits": None}])


def _document(rule_base: RuleBase) -> dict[str, Any]:
    rules = [{"name": rule.name, **_shaped(rule.formula), "weight": rule.weight} for rule in rule_base.rules]
    policy = rule_base.policy
    decisions = [{"name": name, **_shaped(formula)} for name, formula in policy.decisions.items()]
    stored = {
        "fields": list(policy.fields.items()),
        "comparisons": list(policy.comparisons.values()),
        "decisions": decisions,
    }
    return {
        **({"policy": stored} if policy else {}),
        "format_version": FORMAT_VERSION,
        "predicates": {name: predicate.as_dict() for name, predicate in rule_base.predicates.items()},
        "rules": rules,
        "wordings": rule_base.wordings,
        "classes": {name: entry._asdict() for name, entry in rule_base.classes.items()},
        "limits": rule_base.limits._asdict(),
    }


def _shaped(formula: Formula) -> dict[str, Any]:
    shape, slots = shape_of(formula)  # So that no name needs quoting.
    return {"shape": shape, "slots": slots}


def stored_rules(folder: Location) -> RuleBase:
    path = folder / FILE_NAME
    document = require_format(path, read_json(path), FORMAT_VERSION)
    try:
        document = migrated_rule_base(document)
        predicates = {name: _predicate(**sentences) for name, sentences in document["predicates"].items()}
        rules = [_rule(**entry) for entry in document["rules"]]
        classes = {name: Class(**entry) for name, entry in document["classes"].items()}
        wordings, limits = document["wordings"], Limits(**document["limits"])
        policy = _policy(**document["policy"]) if "policy" in document else Policy()
        return RuleBase(str(path), predicates, rules, wordings, classes=classes, limits=limits, policy=policy)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise located(path, None, "is damaged: it does not hold a whole rule base.") from None


def _policy(fields: list, comparisons: list, decisions: list[dict[str, Any]]) -> Policy:
    made = [Comparison(*each) for each in comparisons]
    formulas = {entry["name"]: _rule(**entry, weight=None).formula for entry in decisions}
    return Policy(dict(fields), {each.name: each for each in made}, formulas)


def _predicate(text: str, negated: str, wordings: Sequence[dict[str, str]] = ()) -> Predicate:
    return Predicate(text, negated, tuple(Wording(**wording) for wording in wordings))


def _rule(name: str, shape: str, slots: list[str | list], weight: float | None) -> Rule:
    formula = parse(shape, max_depth=4 * MAX_DEPTH)  # A shape spells out every bracket.
    atoms = [slot if isinstance(slot, str) else Atom(slot[0], tuple(slot[1])) for slot in slots]
    return Rule(name, rename(formula, lambda slot: atoms[int(slot[1:])]), weight)
