"""Most probable assignments and posteriors from a circuit. Only the part above the evidence is worked out anew."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loco_ray.records import Circuit

_CELLS_AT_ONCE = 32_768
_FEWEST_ROWS = 32
_MOST_ROWS = 512


class _Block(NamedTuple):
    """Decision nodes with equally many elements, none of which depends on another."""

    nodes: np.ndarray
    children: np.ndarray
    """[2, elements, nodes]"""

    def edges(self, values: np.ndarray) -> np.ndarray:
        """[elements, nodes, rows]: the log weight of each element."""
        edges = values[self.children[0]]
        edges += values[self.children[1]]
        return edges


class Diagram:
    """A circuit arranged for array work. It never changes, so threads may share it."""

    def __init__(self, circuit: Circuit) -> None:
        if circuit.root < 0:
            raise ValueError("the formula can never hold")
        self.root = circuit.root
        self.variables = circuit.variables
        self.blocks = _blocks(circuit)
        shares = np.full((2 * circuit.variables + len(circuit.offsets), 1), np.log(0.5))
        shares[0] = 0
        self.log_shares = _sum_up(self.blocks, shares)
        """[nodes, 1]: the log probability of each where nothing is known."""
        # Few rows touch little of a wide circuit; a narrow or a deep one needs many to outweigh the cost of each call.
        wanted = max(_CELLS_AT_ONCE // circuit.variables, len(self.blocks) // 8)
        self.rows_at_once = min(max(wanted, _FEWEST_ROWS), _MOST_ROWS)


class Inference:
    """Probabilities and most probable values on a circuit, for many rows at once.

    `log_odds` is [rows, columns], for the variables in `columns`. Every other variable is an even chance.
    """

    def __init__(self, diagram: Diagram, columns: np.ndarray, log_odds: np.ndarray) -> None:
        literals = np.stack([2 * columns + 1, 2 * columns + 2])
        self._blocks = diagram.blocks
        nodes = np.arange(len(diagram.log_shares))
        if len(columns) < diagram.variables:
            self._blocks, nodes = _above(diagram, literals)
        self._true, self._false = nodes.searchsorted(literals)
        self._root = nodes.searchsorted(diagram.root)
        self._log_shares = diagram.log_shares[nodes]
        self._log_odds = np.ascontiguousarray(log_odds.T, np.float64)

    def most_probable(self) -> np.ndarray:
        """[rows, columns]: of one most probable assignment under which the formula holds."""
        # The likelier value weighs log 1, since that is what a variable left out of a branch weighs.
        values = np.zeros(self._shape)
        values[self._true] = np.minimum(self._log_odds, 0)
        values[self._false] = np.minimum(-self._log_odds, 0)
        for block in self._blocks:
            values[block.nodes] = _greatest(block.edges(values))
        is_taken = np.zeros(self._shape, bool)
        is_taken[self._root] = True
        for block in reversed(self._blocks):
            nodes, rows = np.divmod(np.flatnonzero(is_taken[block.nodes]), is_taken.shape[1])
            cells = block.children.take(nodes, -1) * is_taken.shape[1] + rows
            if cells.shape[1] > 1:
                choices = values.take(cells).sum(0).argmax(0)
                cells = cells[:, choices, np.arange(len(rows))]
            is_taken.ravel()[cells] = True
        return (is_taken[self._true] | ((self._log_odds > 0) & ~is_taken[self._false])).T

    def log_probability(self) -> np.ndarray:
        """[rows]: that the formula holds."""
        return self._log_probabilities[self._root]

    def marginals(self) -> np.ndarray:
        """[rows, columns]: that each is true, given that the formula holds."""
        values = self._log_probabilities
        flows = np.zeros(self._shape)  # The probability that a model passes through each node.
        flows[self._root] = 1
        rows = np.arange(flows.shape[1])
        for block in reversed(self._blocks):
            shares = np.exp(block.edges(values) - values[block.nodes]) * flows[block.nodes]
            for children in block.children:  # `add.at` is quick only in one dimension.
                np.add.at(flows.ravel(), (children[..., None] * len(rows) + rows).ravel(), shares.ravel())
        left_out = 1 - flows[self._true] - flows[self._false]
        return (flows[self._true] + left_out * np.exp(values[self._true])).clip(0, 1).T

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self._log_shares), self._log_odds.shape[1]

    @cached_property
    def _log_probabilities(self) -> np.ndarray:
        values = np.broadcast_to(self._log_shares, self._shape).copy()
        of_likelier = log_of_likelier(self._log_odds)
        values[self._true] = of_likelier + np.minimum(self._log_odds, 0)
        values[self._false] = of_likelier + np.minimum(-self._log_odds, 0)
        return _sum_up(self._blocks, values)


def log_of_likelier(log_odds: np.ndarray) -> np.ndarray:
    """The log probability of each variable's likelier value."""
    return -np.log1p(np.exp(-np.abs(log_odds)))


def _blocks(circuit: Circuit) -> list[_Block]:
    first = 2 * circuit.variables + 1
    children = circuit.elements.ravel().tolist()
    heights = [0] * first
    grouped: dict[tuple[int, int], list[int]] = {}
    for decision, (start, end) in enumerate(pairwise(circuit.offsets.tolist())):
        heights.append(1 + max(map(heights.__getitem__, children[2 * start : 2 * end])))
        grouped.setdefault((heights[-1], end - start), []).append(decision)
    blocks = []
    for (_, width), decisions in sorted(grouped.items()):
        elements = circuit.elements[circuit.offsets[decisions] + np.arange(width)[:, None]]
        blocks.append(_Block(first + np.array(decisions), np.moveaxis(elements, -1, 0).astype(np.intp, order="C")))
    return blocks


def _above(diagram: Diagram, literals: np.ndarray) -> tuple[list[_Block], np.ndarray]:
    """The blocks, cut down to the nodes that depend on these literals and numbered anew; and the old numbers."""
    depends = np.zeros(len(diagram.log_shares), bool)
    depends[literals] = True
    is_used = np.zeros_like(depends)
    is_used[diagram.root] = True
    blocks = []
    for nodes, children in diagram.blocks:
        (kept,) = depends[children].any((0, 1)).nonzero()
        if len(kept):
            blocks.append(_Block(nodes[kept], children.take(kept, -1)))
            depends[blocks[-1].nodes] = True
            is_used[blocks[-1].children] = True
    is_used |= depends
    place = is_used.cumsum() - 1
    return [_Block(place[nodes], place[children]) for nodes, children in blocks], np.flatnonzero(is_used)


def _greatest(edges: np.ndarray) -> np.ndarray:
    return edges.max(0) if len(edges) > 1 else edges[0]


def _sum_up(blocks: list[_Block], values: np.ndarray) -> np.ndarray:
    for block in blocks:
        edges = block.edges(values)
        top = _greatest(edges)
        if len(edges) > 1:
            edges -= top
            top += np.log(np.exp(edges, out=edges).sum(0))
        values[block.nodes] = top
    return values
