"""Facts and items as they are read, and the cases that they make."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.records import Case, Facts, RowId, by_subject, share_propositions
from loco_ray.rules.rulebase import RuleBase

_SPLITS = {"": None, "train": "train", "test": "test"}
_SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


class Fact(NamedTuple):
    subject: str
    predicate: str
    value: bool
    split: str | None = None
    line: int | None = None
    object: str = ""
    group: str = ""

    @property
    def row(self) -> RowId:
        return RowId(self.subject, self.predicate, self.object, self.group)


class Item(NamedTuple):
    subject: str
    text: str
    stated: Mapping[str, bool]
    is_closed: bool
    """Whether it lists all that is true of it, as a cell of labels does."""
    split: str | None = None
    line: int | None = None
    object: str = ""
    group: str = ""
    context: str = ""
    lines: Mapping[str, int] = {}
    """The line of each label, where several rows gave them."""


def split_cell(source: object, line: int | None, cell: object) -> str | None:
    if (written := text_cell(cell)).lower() not in _SPLITS:
        raise located(source, line, f"split is {written!r}; expected train, validation or test.")
    return _SPLITS[written.lower()]


def fact_table(facts: Iterable[Fact]) -> Facts:
    return by_subject({fact.row: fact.value for fact in facts})


def cases_of(facts: Facts, texts: Mapping[str, str] | None = None) -> list[Case]:
    """A case for each subject, with its own facts and those that hold for every subject."""
    texts = texts or {}
    return [Case.about(subject, known, texts.get(subject, "")) for subject, known in share_propositions(facts).items()]


def speaking_of_texts(rule_base: RuleBase, subjects: Iterable[str], words: str) -> RuleBase:
    """The rule base, with these subjects written as `words`. A model never sees the id of an item that has a text."""
    return replace(rule_base, wordings=rule_base.wordings | dict.fromkeys(subjects, words))


def declaring(rule_base: RuleBase, names: Iterable[str]) -> RuleBase:
    """The rule base, with those of these predicates that spell out their own sentence, as BeliefBank's do."""
    others = sorted(name for name in set(names) - rule_base.predicates.keys() if name not in rule_base.policy)
    new = {name: found for name in others if (found := rule_base.find(name))}
    return replace(rule_base, predicates=rule_base.predicates | new) if new else rule_base
