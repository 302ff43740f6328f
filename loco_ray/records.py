"""The plain data that crosses packages and processes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")

Facts = dict[str, Mapping[Any, bool]]
"""Truth by subject, then by `Key`."""

EVERY_SUBJECT = ""
"""The subject of a row about a plain proposition, which holds for all subjects alike."""

TEXT_MARKS = ("(A)", "(B)")
"""What a model is told to call the first and the second of two texts."""

LABELS = ("true", "false", "unknown")
"""A reasoning problem's answers, in the order of a classifier's outputs."""

HEAD_OBJECTIVES = ("cct", "vanilla", "augmented")
"""The objectives that train a classifier's head, and not the model's own answers."""

AGREE = "agree"
"""The objective that brings the answers to a text and to its rewrite together, with a head or without."""
INVARIANCE_OBJECTIVES = (AGREE, "equiv")
"""Those that need rewrites, and no labels."""


LEAST_PROBABILITY = 1e-16
"""Certainty is capped, so that two certain beliefs that clash can still be weighed."""

RUN_FORMAT = 1
"""The version of a run folder's own records."""


class Entity(NamedTuple):
    name: str
    text: str = ""
    group: str = ""


class RowId(NamedTuple):
    """What a row of facts or of beliefs is about. Only a rule base with relations fills the last two."""

    subject: str
    predicate: str
    object: str = ""
    group: str = ""

    @property
    def key(self) -> Key:
        return self if self.object or self.group else self.predicate

    @property
    def arguments(self) -> tuple[str, ...]:
        return (self.subject, self.object) if self.object else (self.subject,)

    @property
    def pair(self) -> tuple[str, ...]:
        """The same for all rows about these entities, whichever comes first."""
        return (self.group, *sorted(self.arguments))


Key = str | RowId
"""What tells one subject's rows apart: the predicate, where that is enough."""


@dataclass(frozen=True)
class Case:
    """What is split, packed, corrected and resampled as a whole. A subject is a case of one entity."""

    id: str
    entities: tuple[Entity, ...]
    facts: Mapping[Any, bool] = field(default_factory=dict)

    @classmethod
    def about(cls, subject: str, facts: Mapping[str, bool] | None = None, text: str = "") -> Case:
        return cls(subject, (Entity(subject, text),), {} if facts is None else facts)

    @property
    def name(self) -> str:
        """The subject as its table has it. The `id` differs where an earlier row has the same subject."""
        return self.entities[0].name

    @property
    def text(self) -> str:
        return self.entities[0].text

    @property
    def document(self) -> str:
        """What a head reads: the text, or the name where there is none."""
        return self.text or self.name

    @property
    def arguments(self) -> tuple[str, ...]:
        """Whom a sentence about it names."""
        return (self.id if self.text else self.name,)

    def row(self, predicate: str) -> RowId:
        return RowId(self.id, predicate)


class Unwritten(Case):
    """An item whose text is empty. A policy decides it from its fields alone."""


@dataclass(frozen=True)
class GroupCase(Case):
    """Entities that rules relate, each to the others of its group. Its facts are by `RowId`."""

    owned: frozenset[tuple[str, str]] = frozenset()
    """Each group with a plain proposition of which it has its own value. The other groups share one."""
    pairs: tuple[tuple[int, int], ...] | None = None
    """The places of the entities of each pair that occurs, in either order. None stands for all pairs."""
    context: str = ""
    """A text that the entities share, such as the question that they answer."""

    @property
    def text(self) -> str:
        """It has none as a whole: each statement has its own."""
        return ""


@dataclass(frozen=True)
class Focus(Case):
    """The one or two entities of a group that a statement is about, in its order. A proposition has none."""

    context: str = ""

    @property
    def text(self) -> str:
        lines = [self.context] if self.context else []
        for mark, entity in zip(TEXT_MARKS, self.entities, strict=False):
            if entity.text:
                lines.append(f"{mark} {entity.text}")
        return "\n".join(lines)

    @property
    def arguments(self) -> tuple[str, ...]:
        """A model never sees the id of an entity that has a text."""
        marked = zip(TEXT_MARKS, self.entities, strict=False)
        return tuple(mark if entity.text else entity.name for mark, entity in marked) or (EVERY_SUBJECT,)

    def row(self, predicate: str) -> RowId:
        subject, other, *_ = [*(entity.name for entity in self.entities), "", ""]
        return RowId(subject, predicate, other, self.id)


class Atom(NamedTuple):
    predicate: str
    arguments: tuple[Any, ...]
    """Variables in a rule, places in a ground rule, and names in a statement."""

    def __str__(self) -> str:
        return f"{self.predicate}({', '.join(map(str, self.arguments))})" if self.arguments else self.predicate


class Statement(NamedTuple):
    """A sentence put to the model. An atom's negated sentence is a statement of its own."""

    atom: Atom
    negated: bool = False


class Constraint(NamedTuple):
    """A formula over numbered slots, and the statements that fill them."""

    objective: str
    shape: str
    statements: tuple[Statement, ...]
    weight: float
    origin: str
    """The rule that it came from, for messages."""
    optional: bool = False
    """Sampled within a budget, instead of being seen in every epoch."""
    share: float = 1.0
    """Of the ground rule that it is a factor of."""


class Limits(NamedTuple):
    """What compiling one shape may take."""

    seconds: float = 60
    memory_mb: int = 2048


@dataclass(frozen=True)
class Circuit:
    """A compiled shape: a sentential decision diagram, children before parents.

    Node 0 is true, nodes 2v+1 and 2v+2 are variable v and its complement, and decision nodes follow.
    """

    variables: int
    root: int
    """A node, or -1 where the formula cannot hold."""
    offsets: np.ndarray
    """Decision node i is the disjunction of elements[offsets[i]:offsets[i + 1]]."""
    elements: np.ndarray
    """[elements, 2]: the two nodes that each element conjoins."""


@dataclass(frozen=True)
class Group:
    """The constraints of one pack that share an objective and a shape."""

    objective: str
    shape: str
    slots: np.ndarray
    """[constraints, slots]: indices into the pack's texts."""
    weights: np.ndarray
    count: float
    """Constraints before identical ones were merged: the loss's normaliser."""
    origin: str


@dataclass(frozen=True)
class Pack:
    """A micro-batch: distinct sentences about one subject, and the constraints on them."""

    subject: str
    texts: list[str]
    groups: list[Group]
    optional: bool = False
    document: str = ""
    """The text that the sentences are about. For a head, `texts` holds the predicates' names."""
    rewordings: list[list[str]] = field(default_factory=list)
    """Each has all of `texts` in other words."""
    affirmations: list[str] = field(default_factory=list)
    """For varied training: each text, or for a negated one the sentence that it denies."""
    documents: list[str] = field(default_factory=list)
    """In place of `document`, one for each sentence, where they are about pairs of texts."""


@dataclass(frozen=True)
class Belief:
    """One row of a belief table. Correction sets `answer`, `abstained`, `posterior` and `reason`."""

    subject: str
    predicate: str
    p: float
    p_negated: float | None = None
    text: str = ""
    answer: bool | None = None
    abstained: bool = False
    posterior: float | None = None
    reason: str = ""
    extra: tuple[tuple[str, str], ...] = ()
    """The user's other columns, carried through."""
    object: str = ""
    group: str = ""
    known: bool = False
    """Whether it is a fact, which no corrector changes."""

    @property
    def row(self) -> RowId:
        return RowId(self.subject, self.predicate, self.object, self.group)

    @property
    def key(self) -> Key:
        return self.row if self.object or self.group else self.predicate

    @property
    def believed(self) -> bool:
        return self.p > 0.5 if self.answer is None else self.answer

    @property
    def log_odds(self) -> float:
        """The statement's log-odds, less those of its negation."""
        return _logit(self.p) - (0.0 if self.p_negated is None else _logit(self.p_negated))


def _logit(p: float) -> float:
    return math.log(max(p, LEAST_PROBABILITY)) - math.log(max(1 - p, LEAST_PROBABILITY))


def by_row(facts: Facts) -> dict[RowId, bool]:
    rows = {}
    for subject, known in facts.items():
        for key, value in known.items():
            rows[key if isinstance(key, RowId) else RowId(subject, key)] = value
    return rows


def by_subject(rows: Mapping[RowId, bool]) -> Facts:
    table: dict[str, dict[Key, bool]] = {}
    for row, value in rows.items():
        table.setdefault(row.subject, {})[row.key] = value
    return dict(table)


def joined_facts(first: Facts, second: Facts) -> Facts:
    """The facts of both. Where they disagree, the second's hold."""
    return first | second | {name: {**first[name], **second[name]} for name in first if name in second}


def share_propositions(table: Mapping[str, Mapping[Any, T]]) -> Mapping[str, Mapping[Any, T]]:
    """Each subject's rows together with those that hold for every subject."""
    if not (shared := table.get(EVERY_SUBJECT)):
        return table
    named = {subject: {**shared, **rows} for subject, rows in table.items() if subject != EVERY_SUBJECT}
    return named or table
