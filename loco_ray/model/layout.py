"""Lays questions out as model inputs: one prefix tree, or a padded batch. Both say where each label token is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from loco_ray.model.encoding import Question, Tokens
from loco_ray.model.fast.attention import tree_mask

_BRANCHES_PER_TRUNK = 5
_MOST_REPEATED = 0.1
_SHORTEST_TRUNK = 64


@dataclass
class Batch:
    inputs: dict[str, Any] = field(default_factory=dict)
    places: dict[int, int] = field(default_factory=dict)
    """The flattened positions at which something is read, each with its number."""
    reads: list[tuple[int, int, int, int]] = field(default_factory=list)
    """(number of the place, token, question, label)."""

    def read(self, position: int, token: int, question: int, label: int) -> None:
        self.reads.append((self.places.setdefault(position, len(self.places)), token, question, label))


def trees(
    questions: Sequence[Question], max_tokens: int, dtype: torch.dtype, device: torch.device, context: int | None = None
) -> Iterator[Batch]:
    """Each distinct prefix appears once, and a token attends to its ancestors only.

    A new tree would compute the shared prefix again, so a long one earns its tree room beyond `max_tokens`.
    """
    tree = _Tree()
    for number in sorted(range(len(questions)), key=lambda number: questions[number].prompt):
        question = questions[number]
        trunk = tree.shared(question)
        room = max(max_tokens, trunk + min(_BRANCHES_PER_TRUNK * trunk, 2 * max_tokens))
        if tree.tokens and len(tree.tokens) + tree.growth(question) > min(room, context or room):
            yield tree.finish(dtype, device)
            tree = _Tree()
        tree.add(number, question)
    if tree.tokens:
        yield tree.finish(dtype, device)


def halves(questions: Sequence[Question], as_trees: bool, min_tokens: int) -> tuple[list[int], list[int]] | None:
    """The questions' numbers in two parts of like work.

    None if a part would have fewer than `min_tokens`, or if both would have to compute a long trunk.
    """
    order = sorted(range(len(questions)), key=lambda number: questions[number].prompt)
    work, repeated = [0], []
    last: Tokens = ()
    for number in order:
        work.append(work[-1] + _growth(questions[number], last))
        repeated.append(_shared(questions[number].prompt, last))
        last = questions[number].prompt if as_trees else ()
    repeated.append(0)
    middle = int((np.abs(np.array(work) - work[-1] / 2) + repeated).argmin())
    if min(work[middle], work[-1] - work[middle]) < min_tokens:
        return None
    if repeated[middle] > max(_SHORTEST_TRUNK, _MOST_REPEATED * work[-1]):
        return None
    return order[:middle], order[middle:]


def _growth(question: Question, last: Tokens) -> int:
    return len(question.prompt) - _shared(question.prompt, last) + sum(len(label) - 1 for label in question.labels)


def _shared(prompt: Tokens, last: Tokens) -> int:
    """Prompts come sorted, so none shares more with this one than the last did."""
    pairs = zip(prompt, last, strict=False)
    return next((i for i, (new, old) in enumerate(pairs) if new != old), min(len(prompt), len(last)))


class _Tree:
    def __init__(self) -> None:
        self.tokens: list[int] = []
        self._parents: list[int] = []
        self._depths: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        self._last_prompt: Tokens = ()
        self._last_path: list[int] = []
        self._batch = Batch()

    def shared(self, question: Question) -> int:
        return _shared(question.prompt, self._last_prompt)

    def growth(self, question: Question) -> int:
        return _growth(question, self._last_prompt)

    def add(self, number: int, question: Question) -> None:
        path = self._last_path[: self.shared(question)]
        for token in question.prompt[len(path) :]:
            path.append(self._child(path[-1] if path else -1, token))
        self._last_prompt, self._last_path = question.prompt, path
        for side, label in enumerate(question.labels):
            node = path[-1]
            for token in label[:-1]:
                self._batch.read(node, token, number, side)
                node = self._child(node, token)
            self._batch.read(node, label[-1], number, side)

    def finish(self, dtype: torch.dtype, device: torch.device) -> Batch:
        depths = np.array(self._depths)
        paths = np.repeat(np.arange(len(depths))[:, None], depths.max() + 1, 1)
        for node, (parent, depth) in enumerate(zip(self._parents, self._depths, strict=True)):
            paths[node, :depth] = paths[parent, :depth]
        self._batch.inputs = {
            "input_ids": torch.tensor([self.tokens]),
            "position_ids": torch.from_numpy(depths)[None],
            "attention_mask": tree_mask(paths, dtype, device),
        }
        return self._batch

    def _child(self, parent: int, token: int) -> int:
        node = self._children.setdefault((parent, token), len(self.tokens))
        if node == len(self.tokens):
            self.tokens.append(token)
            self._parents.append(parent)
            self._depths.append(self._depths[parent] + 1 if parent >= 0 else 0)
        return node


def padded(questions: Sequence[Question], max_tokens: int, pad: int, decoder_start: int | None) -> Iterator[Batch]:
    """Padding goes on the right and each row is read at its own end, so no model sees a shifted position."""
    for numbers in by_length([len(question.prompt) for question in questions], max_tokens):
        # Labels that differ only in their last token share a row.
        rows = list(dict.fromkeys((number, label[:-1]) for number in numbers for label in questions[number].labels))
        batch = Batch()
        if decoder_start is None:
            batch.inputs = pad_right([questions[number].prompt + stem for number, stem in rows], pad)
            width = batch.inputs["input_ids"].shape[1]
        else:
            batch.inputs = pad_right([questions[number].prompt for number, _ in rows], pad)
            decoded = pad_right([(decoder_start, *stem) for _, stem in rows], pad)["input_ids"]
            batch.inputs["decoder_input_ids"], width = decoded, decoded.shape[1]
        row_of = {row: index for index, row in enumerate(rows)}
        for number in numbers:
            first = len(questions[number].prompt) - 1 if decoder_start is None else 0
            for side, label in enumerate(questions[number].labels):
                for offset, token in enumerate(label):
                    batch.read(row_of[number, label[:-1]] * width + first + offset, token, number, side)
        yield batch


def by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Indices in groups of like length, each of at most `max_tokens` when padded, or of one item."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * lengths[index] > max_tokens:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def pad_right(rows: Sequence[Sequence[int]], pad: int) -> dict[str, Tensor]:
    lengths = torch.tensor([len(row) for row in rows])
    width = int(lengths.max())
    return {
        "input_ids": torch.tensor([[*row, *[pad] * (width - len(row))] for row in rows]),
        "attention_mask": (torch.arange(width) < lengths[:, None]).long(),
    }
