"""The semantic loss of Xu et al. (2018), as LoCo-LMs uses it, for anyone's training loop."""

from collections.abc import Sequence

import torch
from torch import Tensor

from loco_ray.errors import InputError
from loco_ray.logic.compiler import Compiler, Failure
from loco_ray.logic.evaluator import Evaluator
from loco_ray.logic.formula import shape_of
from loco_ray.logic.parser import parse
from loco_ray.records import Limits

_QUOTED_CHARACTERS = 120


class SemanticLoss(torch.nn.Module):
    """-log of the probability that a formula holds when its variables are independent.

    >>> SemanticLoss("a & b -> c", ["a", "b", "c"])(torch.zeros(3))
    tensor(0.1335)
    """

    def __init__(self, formula: str, variables: Sequence[str], *, seconds: float = 60, memory_mb: int = 2048) -> None:
        super().__init__()
        self.formula, self.variables = formula, list(variables)
        columns = {name: column for column, name in enumerate(self.variables)}
        if len(columns) < len(self.variables):
            raise InputError(f"a variable is listed twice in {self.variables}.")
        shape, slots = shape_of(parse(formula, columns))
        with Compiler(Limits(seconds, memory_mb)) as compiler:
            circuit = compiler.compile(shape)
        brief = formula if len(formula) <= _QUOTED_CHARACTERS else formula[:_QUOTED_CHARACTERS] + "..."
        if isinstance(circuit, Failure):
            raise InputError(f"cannot compile {brief!r}: {circuit.cause}.")
        if circuit.root < 0:
            raise InputError(f"{brief!r} is a contradiction: it can never hold, so its loss would be infinite.")
        self._columns = [columns[name] for name in slots]
        self._evaluator = Evaluator(circuit)

    def forward(self, logits: Tensor) -> Tensor:
        """Log-odds [..., variables] in, loss [...] out, in at least single precision."""
        if logits.shape[-1:] != (len(self.variables),):
            raise InputError(f"expected log-odds of shape [..., {len(self.variables)}], got {list(logits.shape)}.")
        rows = logits.reshape(-1, len(self.variables))[:, self._columns]
        rows = rows.to(torch.promote_types(rows.dtype, torch.float32))
        return -self._evaluator.log_probability(rows).reshape(logits.shape[:-1])

    def extra_repr(self) -> str:
        return repr(self.formula)
