"""Batched evaluation of a circuit with KLay, in log space."""

from functools import cached_property
from itertools import pairwise

import klay
import torch
from klay.torch.layers import CircuitLayer, SumLayer
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from loco_ray.records import Circuit


class Evaluator:
    """A circuit as torch layers. It takes log-odds [rows, variables] of independent variables."""

    def __init__(self, circuit: Circuit) -> None:
        if circuit.root < 0:
            raise ValueError("the formula can never hold")
        self._circuit = circuit

    def log_probability(self, log_odds: Tensor) -> Tensor:
        """[rows]: that the formula holds. Differentiable."""
        if self._circuit.root == 0 or not len(log_odds):
            return log_odds[:, :0].sum(-1)
        with torch.inference_mode(False):  # Layers made or moved in inference mode could never be trained through.
            layers = self._sum_product.to(log_odds.device)
        return layers(logsigmoid(log_odds), logsigmoid(-log_odds))[:, 0]

    @cached_property
    def _sum_product(self) -> torch.nn.Module:
        return _layers(self._circuit)


class _Bypass(torch.nn.Module):
    """Most of a KLay layer only hands values on to the next. Those come first here, and skip the arithmetic."""

    inputs: Tensor

    def __init__(self, kind: type[CircuitLayer], inputs: Tensor, degrees: Tensor) -> None:
        super().__init__()
        wide = degrees[degrees > 1]
        self._sizes = [len(degrees) - len(wide), int(wide.sum())]
        self.register_buffer("inputs", inputs[(degrees > 1).repeat_interleave(degrees).argsort(stable=True)])
        self.layer = kind(torch.arange(self._sizes[1]), pad(wide.cumsum(0), (1, 0)), torch.repeat_interleave(wide), 0)

    def forward(self, values: Tensor) -> Tensor:
        handed_on, edges = values.index_select(0, self.inputs).split(self._sizes)
        return torch.cat([handed_on, self.layer(edges)])


def _layers(circuit: Circuit) -> klay.torch.CircuitModule:
    graph = klay.Circuit()
    nodes = [graph.true_node()]
    for variable in range(1, circuit.variables + 1):
        nodes += [graph.literal_node(variable), graph.literal_node(-variable)]
    elements, offsets = circuit.elements.tolist(), circuit.offsets.tolist()
    for start, end in pairwise(offsets):
        nodes.append(graph.or_node([graph.and_node([nodes[prime], nodes[sub]]) for prime, sub in elements[start:end]]))
    graph.set_root(nodes[circuit.root])
    module = graph.to_torch_module("log", compile=False)
    layers: list[torch.nn.Module] = []
    places = torch.arange(2 * circuit.variables + 2)  # Where each node of the layer before now lies.
    for layer in module.layers:
        places, degrees = places[layer.ix_in], layer.offsets.diff()
        if degrees.max() > 1:
            layers.append(_Bypass(type(layer), places, degrees))
            places = (degrees > 1).argsort(stable=True).argsort()
    root = SumLayer(places[:1], torch.arange(2), torch.arange(1), 0)
    module.layers = torch.nn.Sequential(*layers, root)
    return module
