"""Rewrites a graph so that the products of its layers are in 8 bits.

ONNX Runtime's own quantiser gives a whole batch one scale. A text's answers then depend on the texts beside it, and
err more than twice as far. Here each token has a scale of its own, as has each column of the weights.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from loco_ray.model.onnx.running import open_session, unpadded

_LARGEST, _ZERO = 127, np.uint8(128)
_LAST_AXIS = np.array([-1])
_DEEPEST_ACTIVATION = np.float32(0.171)  # How far a GELU goes below zero.
_MOST_IN_ONE_FILE = 2**30


def round_to_int8(source: Path, target: Path, sample: Sequence[int]) -> None:
    """`sample` has a text's tokens. It shows which channels are large, and sets no range that others could pass."""
    model = onnx.load(source)
    stored = {each.name: each for each in model.graph.initializer if len(each.dims) == 2}
    products = defaultdict(list)
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in stored:
            products[node.input[0]].append(node)
    activations = {node.output[0] for node in model.graph.node if node.op_type in ("Gelu", "Relu")}
    builder = _Builder(model.graph)
    replaced: dict[str, Sequence[onnx.NodeProto]] = {}
    for name, states in _states_in(source, list(products), sample).items():
        if states.ndim == 3:  # What follows the pooling is small, and stays exact.
            layers = {node.output[0]: numpy_helper.to_array(stored[node.input[1]]) for node in products[name]}
            # Which neurons fire depends on the text, so one text says nothing about them.
            balance = None if name in activations else _balance(states[0], np.hstack(list(layers.values())))
            replaced |= dict.fromkeys(layers, ()) | {next(iter(layers)): builder.products(name, layers, balance)}
    nodes = [new for node in model.graph.node for new in replaced.get(node.output[0], [node])]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    for name in stored.keys() - used:
        model.graph.initializer.remove(stored[name])
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    save(model, target)


def save(model: onnx.ModelProto, path: Path) -> None:
    """A large model's weights go into a second file."""
    is_large = sum(len(each.raw_data) for each in model.graph.initializer) > _MOST_IN_ONE_FILE
    onnx.save(model, path, save_as_external_data=is_large, location=f"{path.name}.data")


def _states_in(source: Path, names: list[str], sample: Sequence[int]) -> dict[str, np.ndarray]:
    model = onnx.load(source)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    with tempfile.TemporaryDirectory(prefix="loco-ray-") as scratch:
        save(model, opened := Path(scratch, "opened.onnx"))
        return dict(zip(names, open_session(opened).run(names, unpadded([sample])), strict=False))


def _balance(states: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What to divide each channel by, and multiply its weights by, so that a few large ones do not take every bit."""
    sizes = np.linalg.norm(states, axis=0), np.linalg.norm(weights, axis=1)
    of_states, of_weights = (each.clip(each.mean() / 4 + 1e-12) for each in sizes)
    return np.sqrt(of_states / of_weights)


def _whole_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights in int8, and each column's scale.

    Without VNNI, the products of two neighbouring weights are summed in 16 bits. Their sum is kept in range too, so
    that this never overflows, and every processor gets the same result.
    """
    neighbours = weights[:-1:2] + weights[1::2]
    scales = np.abs(np.vstack([weights, neighbours])).max(0).clip(1e-12) / _LARGEST
    return np.round(weights / scales).astype(np.int8), scales


class _Builder:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._count = graph, 0
        self._nodes: list[onnx.NodeProto] = []

    def products(self, states: str, layers: dict[str, np.ndarray], balance: np.ndarray | None) -> list[onnx.NodeProto]:
        """The nodes that round the states once, and give each layer's output. An activation has no `balance`."""
        self._nodes, op = [], self._add
        if balance is None:
            largest = op("Max", op("ReduceMax", states, _LAST_AXIS), _DEEPEST_ACTIVATION)
        else:
            states = op("Mul", states, 1 / balance)
            largest = op("Max", op("ReduceMax", op("Abs", states), _LAST_AXIS), np.float32(1e-12))
        scales = op("Div", largest, np.float32(_LARGEST))
        listed = op("Reshape", scales, np.array([-1]))
        zeros = op("Expand", _ZERO, op("Shape", listed))
        rows = op("QuantizeLinear", op("Flatten", states, axis=2), listed, zeros, axis=0)
        rows = op("Reshape", rows, op("Shape", states))
        for output, weights in layers.items():
            whole, own = _whole_weights(weights if balance is None else weights * balance[:, None])
            product = op("MatMulIntegerToFloat", rows, whole, np.float32(1), own, _ZERO, domain="com.microsoft")
            self._nodes.append(helper.make_node("Mul", [product, scales], [output]))
        return self._nodes

    def _add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node, whose inputs are names or constants, and gives the name of its output."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(kind, names, [output := self._new_name()], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name := self._new_name()))
        return name

    def _new_name(self) -> str:
        self._count += 1
        return f"int8_{self._count}"
