"""The machine's fastest matrix product, and the least arithmetic that a set of prompts needs of a Llama model."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch.nn.functional import linear

from benchmarks.common import timed
from loco_ray.model.encoding import Question
from loco_ray.model.fast.lanes import LANES, in_lanes

# Rows, inputs, outputs: some that stay in a cache and some that spread the set-up thinly.
_SHAPES = {
    "cpu": [(512, 512, 512), (1024, 576, 1536), (1024, 1024, 1024), (2048, 2048, 2048)],
    "cuda": [(4096, 4096, 4096), (8192, 8192, 8192)],
}
_TRIES = 10


@cache
def peak_flops(device: torch.device, dtype: torch.dtype = torch.float32) -> float:
    """A second's worth, at the best single try of any kernel on any shape."""
    random = partial(torch.randn, device=device, dtype=dtype)
    return max(
        2 * rows * inputs * outputs * _per_second(product, device)
        for rows, inputs, outputs in _SHAPES[device.type]
        for product in _products(random(rows, inputs), random(outputs, inputs))
    )


def _per_second(product: Callable[[], Any], device: torch.device) -> float:
    """With all threads on one product or, as the scorer has them, in lanes."""
    ways = [(1, product)]
    if device.type == "cpu" and torch.get_num_threads() % LANES == 0:
        ways.append((LANES, partial(in_lanes, lambda _: product(), range(LANES))))
    return max(count / timed(work) for count, work in ways for _ in range(_TRIES))


def _products(input: torch.Tensor, weight: torch.Tensor) -> Iterator[Callable[[], Any]]:
    yield partial(linear, input, weight)
    if input.is_cpu and input.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        for form in (weight, torch.ops.mkldnn._reorder_linear_weight(weight, len(input))):
            yield partial(torch.ops.mkldnn._linear_pointwise, input, form, None, "none", [], "")


def useful_flops(config: Any, questions: Sequence[Question], lora_rank: int = 0) -> int:
    """To score the questions together or, with a rank, to take a LoRA step on them.

    This is what one ideal prefix tree needs, with a multiply and an add as two. The last layer needs only keys and
    values, except at the answers. Scoring projects to the whole vocabulary, which `label_mass` needs. Masked attention,
    repeated prefixes, norms, activations, circuits and the optimiser count for nothing.
    """
    prefixes = {q.prompt[:end] for q in questions for end in range(1, len(q.prompt) + 1)}
    answers = {q.prompt for q in questions}
    width, inner = config.hidden_size, config.intermediate_size
    queries, keys = config.num_attention_heads * config.head_dim, config.num_key_value_heads * config.head_dim

    def products(*shapes: tuple[int, int]) -> int:
        """A frozen matrix is used once forward and once backward. An adapter's has a gradient of its own too."""
        return sum(2 * a * b * (2 if lora_rank else 1) + 6 * lora_rank * (a + b) for a, b in shapes)

    def to_output(tokens: set[tuple[int, ...]]) -> int:
        attention = 4 * queries * sum(map(len, tokens)) * (3 if lora_rank else 1)
        return attention + len(tokens) * products(*[(width, queries)] * 2, *[(width, inner)] * 3)

    layers = config.num_hidden_layers
    total = layers * len(prefixes) * products(*[(width, keys)] * 2)
    total += (layers - 1) * to_output(prefixes) + to_output(answers)
    if lora_rank:  # Nothing before the first layer is trained, and the loss reads two rows of the output layer.
        return total - len(prefixes) * 2 * width * (queries + 2 * keys) + len(answers) * 8 * width
    return total + len(answers) * 2 * width * config.vocab_size
