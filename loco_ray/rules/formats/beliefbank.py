"""BeliefBank's JSON files (Kassner et al. 2021), whose predicates are written `Relation,object`."""

import re
from collections.abc import Iterator
from typing import Any

from loco_ray.english.templates import with_article, without_underscores
from loco_ray.errors import located
from loco_ray.io.jsontext import read_saved_json
from loco_ray.io.storage import Location
from loco_ray.logic.formula import Op, literal, render
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase

_SIGNS = {"yes": True, "no": False}
# Objects of IsA and HasA that are not noun phrases, and so take no article.
_NOT_A_NOUN_PHRASE = re.compile(
    r"\w+er than|much |where |what |when |under |in |at |used |sometimes |mostly |built |considered |domesticated to"
    r"|best |happy |been |hot and|round and|(africa|asia|europe|hard|useful|sweet|burning|carbonated|prokaryotic"
    r"|recycleable|man made|\w+ shaped|odten red)$"
)


def derive_predicate(name: str) -> Predicate | None:
    relation, _, target = (part.strip() for part in name.partition(","))
    target = without_underscores(target)
    if not target:
        return None
    if denial := re.match(r"not? (.+)", target):
        plain = derive_predicate(f"{relation},{denial[1]}")
        return plain and Predicate(plain.negated, plain.text)
    noun = target if _NOT_A_NOUN_PHRASE.match(target) else with_article(target)
    is_gerund = re.match(r"\w*[aeiouy]\w*ing\b", target)
    verbs = {
        "IsA": ("is", "is not", noun),
        "HasA": ("has", "has not" if target.startswith("been ") else "does not have", noun),
        "HasPart": ("has", "does not have", noun),
        "MadeOf": ("is made of", "is not made of", target),
        "HasProperty": ("is", "is not", target),
        "CapableOf": ("is capable of", "is not capable of", target) if is_gerund else ("can", "cannot", target),
        "AtLocation": ("is found at", "is not found at", noun),
    }
    if relation not in verbs:
        return None
    affirm, deny, rest = verbs[relation]
    return Predicate(f"{{x}} {affirm} {rest}.", f"{{x}} {deny} {rest}.")


def beliefbank_rules(path: Location, document: Any) -> RuleBase:
    """A rule for each `forward` link. The `back` links are their weak converses."""
    if not isinstance(document["links"], list):
        raise located(path, None, "expected BeliefBank's constraint graph: an object with a list of 'links'.")
    predicates: dict[str, Predicate] = {}
    rules: dict[str, Rule] = {}
    for number, link in enumerate(document["links"], 1):
        try:
            if link.get("direction", "forward") != "forward":
                continue
            names = [link["source"], link["target"]]
            signs = [_SIGNS[sign] for sign in link["weight"].split("_")]
            formula = Op("->", tuple(literal(name, sign) for name, sign in zip(names, signs, strict=True)))
            derived = {name: derive_predicate(name) for name in names}
        except (AttributeError, KeyError, TypeError, ValueError):
            cause = f"link {number} needs a 'source', a 'target' and a 'weight' such as 'yes_yes' or 'yes_no'."
            raise located(path, None, cause) from None
        for name, predicate in derived.items():
            if predicate is None:
                raise located(
                    path, None, f"link {number}: {name!r} is not a known relation and an object, as in 'IsA,dog'."
                )
            predicates[name] = predicate
        rules[render(formula)] = Rule(render(formula), formula)
    return RuleBase(str(path), predicates, list(rules.values()), derive=derive_predicate)


def beliefbank_fact_rows(path: Location) -> Iterator[tuple[None, dict[str, Any]]]:
    document = read_saved_json(path)
    if not isinstance(document, dict) or not all(isinstance(facts, dict) for facts in document.values()):
        raise located(path, None, "expected BeliefBank's facts: an object of subjects, each an object of predicates.")
    for subject, facts in document.items():
        for predicate, value in facts.items():
            yield None, {"subject": subject, "predicate": predicate, "value": value}
