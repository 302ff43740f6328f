"""What every form of taxonomy is read into. A class is its id or its path, and its name is only a label."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.english import names as english
from loco_ray.errors import located
from loco_ray.io.cells import name_key
from loco_ray.logic.formula import Formula
from loco_ray.rules.rulebase import Class, Predicate

Key = Hashable
"""What tells a class from the others in its file."""

TOP: Key = None
"""The parent of the top classes."""


@dataclass
class Node:
    label: str
    line: int | None = None
    ids: list[str] = field(default_factory=list)
    name: str = ""
    """The predicate's, where the format has its own way of naming."""
    sentence: Predicate | None = None
    """Where the file gives one."""


class Link(NamedTuple):
    line: int | None = None
    exclusive: bool | None = None
    """Whether the class excludes these siblings, where the file says."""
    group: str = ""
    """The question that the class answers, where a file has several. Siblings are of one group."""


class Taxonomy:
    """Classes and their links, which a reader adds. Nothing is added once a property has been read."""

    def __init__(self, source: object) -> None:
        self.source = str(source)
        self.nodes: dict[Key, Node] = {}
        self.links: dict[tuple[Key, Key], Link] = {}
        """By class and parent."""
        self.axioms: list[Formula] | None = None
        """What an ontology says besides, over keys."""

    def add(self, key: Key, label: str, line: int | None, identifier: str = "") -> Node:
        if not any(map(str.isalnum, label)):
            raise located(self.source, line, f"{label!r} is not a class's name: it has no letter or digit.")
        node = self.nodes.setdefault(key, Node(label, line))
        if identifier and identifier not in node.ids:
            node.ids.append(identifier)
        return node

    def link(self, key: Key, parent: Key, link: Link) -> None:
        earlier = self.links.setdefault((key, parent), link)
        if bool(earlier.exclusive) != bool(link.exclusive):
            where = f"on line {earlier.line}" if earlier.line else "elsewhere"
            raise located(self.source, link.line, f"{self.nodes[key].label!r} has another 'exclusive' {where}.")

    def add_path(self, labels: Sequence[str], line: int | None, identifier: str = "") -> Key:
        """The key of the path's last class. Those before it need no line of their own."""
        key = TOP
        for depth, label in enumerate(labels, 1):
            parent = key
            key = f"{parent or ''}\n{name_key(label)}"
            self.add(key, label, line, identifier if depth == len(labels) else "")
            self.links.setdefault((key, parent), Link(line))
        return key

    @cached_property
    def parents(self) -> dict[Key, list[Key]]:
        parents: dict[Key, list[Key]] = {key: [] for key in self.nodes}
        for key, parent in self.links:
            if parent is not TOP:
                parents[key].append(parent)
        return parents

    def lineage(self, key: Key) -> set[Key]:
        """The class and all that are above it."""
        found, waiting = set(), [key]
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                waiting += self.parents[key]
        return found

    def cycle(self) -> tuple[int | None, str] | None:
        """The last line of a cycle, if there is one, and words for it."""
        try:
            TopologicalSorter(self.parents).prepare()
        except CycleError as error:
            keys = error.args[1][::-1]
        else:
            return None
        lines = [self.links[link].line for link in pairwise(keys)]
        steps = []
        for key, line in zip(keys, [*lines, None], strict=True):
            steps.append(self.nodes[key].label + (f" (line {line})" if line else ""))
        return max(filter(None, lines), default=None), f"a class is its own ancestor: {' -> '.join(steps)}."

    def checked(self) -> "Taxonomy":
        if not self.nodes:
            raise located(self.source, None, "holds no classes.")
        if cycle := self.cycle():
            raise located(self.source, *cycle)
        self._refuse_twins()
        return self

    def _refuse_twins(self) -> None:
        """Stops at siblings that differ only by a stop or a space, which would start a second branch."""
        seen: dict[tuple[Key, str, str], Node] = {}
        for (key, parent), link in self.links.items():
            node = self.nodes[key]
            spelling = re.sub(r"(?<!\d) | (?!\d)", "", node.label.lower()).rstrip(".,;:")
            twin = seen.setdefault((parent, link.group, spelling), node)
            if twin.label != node.label and not (twin.ids and node.ids):
                remedy = "Write it one way, or give each an id if they are two classes."
                raise located(self.source, node.line, f"{node.label!r} is also written {twin.label!r}. {remedy}")

    def path(self, key: Key) -> str:
        """The class's path from the top, by way of each first parent."""
        labels: dict[Key, str] = {}
        while key is not TOP and key not in labels:
            labels[key] = self.nodes[key].label
            key = next(iter(self.parents[key]), TOP)
        return " > ".join(reversed(labels.values()))

    @cached_property
    def names(self) -> dict[Key, str]:
        """Each class's predicate: its label, or its path where labels repeat, with its id where paths do too."""
        names = {key: node.name or self._distinct_label(key) for key, node in self.nodes.items()}
        uses = Counter(names.values())
        for number, (key, node) in enumerate(self.nodes.items(), 1):
            if uses[names[key]] > 1:
                names[key] += f" [{node.ids[0] if node.ids else number}]"
        return names

    def classes(self) -> dict[str, Class]:
        classes = {}
        for key, node in self.nodes.items():
            parents = [self.names[parent] for parent in self.parents[key]]
            classes[self.names[key]] = Class(node.label, node.ids, parents)
        return classes

    def made_sentences(self, options: TaxonomyConfig) -> dict[str, Predicate]:
        """Sentences from the names. Classes that share a label go by their paths, to tell them apart."""
        among_headings = english.are_headings([node.label for node in self.nodes.values()])
        made = {}
        for key, node in self.nodes.items():
            label = node.label if node.name else self._distinct_label(key)
            if options.template:
                sentences = english.template_sentences(options.template, label, self.path(key))
            elif label == node.label:
                sentences = english.class_sentences(label, among_headings)
            else:
                sentences = english.category_sentences(label)
            made[self.names[key]] = Predicate(*sentences)
        return made

    def _distinct_label(self, key: Key) -> str:
        return self.path(key) if key in self._namesakes else self.nodes[key].label

    @cached_property
    def _namesakes(self) -> set[Key]:
        spellings = {key: name_key(node.label) for key, node in self.nodes.items()}
        uses = Counter(spellings.values())
        return {key for key, spelling in spellings.items() if uses[spelling] > 1}
