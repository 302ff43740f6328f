"""The project's own rule base format."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from loco_ray.errors import located, suggest
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.io.yamlfile import Document
from loco_ray.logic.formula import TRUE, Formula
from loco_ray.logic.parser import FormulaError
from loco_ray.rules.formats.combining import Declared, Formulas, RuleFile
from loco_ray.rules.formats.rule_parts import checked_predicate, checked_weight, formula_in
from loco_ray.rules.policy import KINDS, Policy
from loco_ray.rules.rulebase import Rule, RuleBase

_Text = Annotated[str, Field(pattern=r"\S"), AfterValidator(text_cell)]
_CAUSES = {
    "missing": "{key!r} is missing.",
    "model_type": "expected a mapping with 'predicates' and 'rules'.",
    "dict_type": "{key!r} must be a mapping.",
    "list_type": "{key!r} must be a list.",
    "literal_error": "this release reads format 1. Upgrade loco-ray.",
}


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda entry: entry if isinstance(entry, dict) else {key: entry})


class _Wording(BaseModel, extra="forbid"):
    text: _Text
    negated: _Text = ""


class _Predicate(_Wording):
    wordings: list[Annotated[_Wording, _short_for("text")]] = []


class _Rule(BaseModel, extra="forbid"):
    rule: _Text
    name: _Text = ""
    weight: Any = None


class _File(BaseModel, extra="forbid"):
    format_version: Literal["1"] = "1"
    predicates: dict[str, Annotated[_Predicate, _short_for("text")]] = {}
    rules: list[Annotated[_Rule, _short_for("rule")]] = []
    fields: dict[str, Any] = {}
    decisions: dict[str, _Text] = {}
    subjects: dict[str, _Text] | None = None


def is_yaml_rules(text: str) -> bool:
    return bool(re.search(r"""(?:^|[{,])[ \t]*["']?(?:predicates|rules|decisions)["']?[ \t]*:""", text, re.MULTILINE))


def has_own_keys(content: Any) -> bool:
    """Whether a document is meant to be in this format, even if a key is misspelt."""
    keys = content if isinstance(content, dict) else ()
    decisions = content["decisions"] if "decisions" in keys else None
    if isinstance(decisions, dict) and "fields" in keys and all(isinstance(each, str) for each in decisions.values()):
        return True  # A taxonomy may have classes of these names.
    return any(key == "format_version" or get_close_matches(key, ["predicates", "rules"], cutoff=0.85) for key in keys)


def read_yaml_rules(path: Location, document: Document) -> RuleFile:
    file = _validated(path, document)
    declared = {}
    for name, entry in file.predicates.items():
        line = document.line("predicates", name)
        remedy = f'Write {name}: {{text: "{entry.text}", negated: "..."}}.'
        written = [(wording.text, wording.negated) for wording in (entry, *entry.wordings)]
        declared[text_cell(name)] = Declared(checked_predicate(path, line, name, written, remedy), line)

    def formula_at(text: str, known: RuleBase, *place: str | int) -> Formula:
        try:
            return formula_in(text, known)
        except FormulaError as error:
            raise located(path, document.line(*place), str(error)) from None

    def read_formulas(known: RuleBase) -> Formulas:
        for key, is_elsewhere in (
            ("predicates", known.predicates or known.policy),
            ("rules", known.source != str(path) or file.decisions),
        ):
            if key not in file.model_fields_set and not is_elsewhere:
                raise located(path, None, f"{key!r} is missing.")
        for name, text in file.decisions.items():
            known.policy.decisions[text_cell(name)] = formula_at(text, known, "decisions", name)
        rules = []
        for index, entry in enumerate(file.rules):
            formula = formula_at(entry.rule, known, "rules", index, "rule")
            line = document.line("rules", index, "weight")
            weight = checked_weight(path, line, entry.weight) if "weight" in entry.model_fields_set else None
            rules.append(
                Rule(entry.name or " ".join(entry.rule.split()), formula, weight, document.line("rules", index))
            )
        return Formulas(rules, {})

    wordings = {text_cell(name): wording for name, wording in (file.subjects or {}).items()}
    fields = {
        text_cell(name): _kind(path, document.line("fields", name), name, kind) for name, kind in file.fields.items()
    }
    policy = Policy(fields, decisions=dict.fromkeys(map(text_cell, file.decisions), TRUE))
    return RuleFile(str(path), [], declared, read_formulas, wordings, policy=policy)


def _kind(path: Location, line: int | None, name: str, kind: Any) -> str | list[str]:
    if isinstance(kind, str) and kind.lower() in KINDS:
        return kind.lower()
    if not (isinstance(kind, list) and kind and all(isinstance(value, str) and value.strip() for value in kind)):
        raise located(path, line, f"the field {name!r} must be {', '.join(KINDS)} or a list of values.")
    if len(set(map(name_key, kind))) < len(kind):
        raise located(path, line, f"the field {name!r} lists a value twice.")
    return list(map(text_cell, kind))


def _validated(path: Location, document: Document) -> _File:
    try:
        return _File.model_validate(document.content)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the better news.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    place = problem["loc"]
    key = str(place[-1]) if place else ""
    cause = _CAUSES.get(problem["type"], "{key!r} must be text. Quote any text that starts with a brace.")
    cause = cause.format(key=key)
    if problem["type"] == "extra_forbidden":
        models: dict[tuple, type[BaseModel]] = {(): _File, ("predicates",): _Predicate, ("rules",): _Rule}
        known = models.get(place[:-2], _Wording).model_fields
        cause = f"unknown key {key!r}." + (suggest(key, known) or f" Expected {', '.join(known)}.")
        if ")" in key:
            cause = f"unknown key {key!r}. Inside {{...}}, a rule that has a comma needs quotes."
    raise located(path, document.line(*place), cause)
