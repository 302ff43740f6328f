"""The project's own rule base format."""

from collections.abc import Collection
from typing import Any

from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import text_cell
from loco_ray.io.storage import Location
from loco_ray.io.yamlfile import Place, read_yaml
from loco_ray.logic.parser import FormulaError, parse
from loco_ray.rules.formats.rule_parts import checked_predicate, checked_weight, require_unique_names
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase

FORMAT_VERSION = 1


def read_yaml_rules(path: Location) -> RuleBase:
    return _Reader(path).rule_base()


class _Reader:
    def __init__(self, path: Location) -> None:
        self.path, self.document = path, read_yaml(path)

    def error(self, place: Place, cause: str) -> InputError:
        return located(self.path, self.document.line(*place), cause)

    def fields(self, place: Place, entry: Any, required: list[str], optional: list[str]) -> dict[str, Any]:
        if not isinstance(entry, dict):
            raise self.error(place, f"expected a mapping with {' and '.join(map(repr, required))}.")
        for key in entry:
            if key not in required + optional:
                hint = suggest(key, required + optional) or f" Expected {', '.join(required + optional)}."
                raise self.error((*place, key), f"unknown key {key!r}.{hint}")
        for key in required:
            if entry.get(key) is None:
                raise self.error(place, f"{key!r} is missing.")
        return entry

    def text(self, place: Place, value: Any) -> str:
        if not isinstance(value, str) or not value.strip():
            raise self.error(place, f"{place[-1]!r} must be text. Quote any text that starts with a brace.")
        return text_cell(value)

    def rule_base(self) -> RuleBase:
        top = self.fields((), self.document.content, ["predicates", "rules"], ["subjects", "format_version"])
        if top.get("format_version", str(FORMAT_VERSION)) != str(FORMAT_VERSION):
            raise self.error(("format_version",), f"this release reads format {FORMAT_VERSION}. Upgrade loco-ray.")
        for key, kind in (("predicates", dict), ("subjects", dict), ("rules", list)):
            if top.get(key) is not None and not isinstance(top[key], kind):
                raise self.error((key,), f"{key!r} must be a {'list' if kind is list else 'mapping'}.")
        predicates = {text_cell(name): self.predicate(name, entry) for name, entry in top["predicates"].items()}
        rules = [self.rule(index, entry, predicates) for index, entry in enumerate(top["rules"])]
        require_unique_names(self.path, rules)
        subjects = top.get("subjects") or {}
        wordings = {text_cell(name): self.text(("subjects", name), text) for name, text in subjects.items()}
        return RuleBase(str(self.path), predicates, rules, wordings)

    def predicate(self, name: str, entry: Any) -> Predicate:
        place = ("predicates", name)
        entry = self.fields(place, entry if isinstance(entry, dict) else {"text": entry}, ["text"], ["negated"])
        text = self.text((*place, "text"), entry["text"])
        negated = self.text((*place, "negated"), entry["negated"]) if "negated" in entry else None
        remedy = f'Write {name}: {{text: "{text}", negated: "..."}}.'
        return checked_predicate(self.path, self.document.line(*place), name, text, negated, remedy)

    def rule(self, index: int, entry: Any, predicates: Collection[str]) -> Rule:
        place = ("rules", index)
        entry = self.fields(place, entry if isinstance(entry, dict) else {"rule": entry}, ["rule"], ["name", "weight"])
        text = self.text((*place, "rule"), entry["rule"])
        try:
            formula = parse(text, predicates)
        except FormulaError as error:
            raise self.error((*place, "rule"), str(error)) from None
        name = self.text((*place, "name"), entry["name"]) if "name" in entry else " ".join(text.split())
        line = self.document.line(*place, "weight")
        weight = checked_weight(self.path, line, entry["weight"]) if "weight" in entry else None
        return Rule(name, formula, weight, self.document.line(*place))
