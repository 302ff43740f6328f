"""The training loop. It runs alone, or as one rank of whatever process group is up."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from loco_ray.config.migrate import migrated_optimizer
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.model.fast.lanes import LANES, in_lanes
from loco_ray.training.packs.packfile import PackTable
from loco_ray.training.schedule import Schedule
from loco_ray.training.tasks import Task

Record = dict[str, float]

_VALIDATED_SHARE = 0.05
"""Validation packs for each pack of an epoch, where their loss chooses no weights and only draws a curve."""


class Anchor(NamedTuple):
    drift: Callable[[random.Random], Tensor]
    """How far the model has moved from the base model, on a passage that it draws."""
    start: float = 0.0
    """The share of training after which it applies."""


class Trainer:
    """Every rank knows the whole step and takes a share, so but for dropout their number does not change the update.

    Gradients are summed once a step, in place of DDP's wrapper, which needs each rank to run as many passes.
    """

    def __init__(
        self,
        task: Task,
        packs: PackTable,
        validation: PackTable,
        weights: Mapping[str, float],
        config: TrainConfig,
        residual_budget: float = 0.0,
        seed: int = 0,
        anchors: Mapping[str, Anchor] | None = None,
        own_rates: Mapping[str, float] | None = None,
    ) -> None:
        """Each anchor has a weight by its name. `own_rates` has the peak learning rates that are not the config's."""
        self.task, self._packs, self._validation = task, packs, validation
        self._weights, self._config, self._seed, self._anchors = weights, config, seed, anchors or {}
        self.schedule = Schedule(packs.optional, config, residual_budget, seed)
        self._validation_numbers = Schedule(validation.optional, config, residual_budget, seed).epoch(0)
        if config.keep == "last":
            trained = min(self.schedule.steps, self.schedule.steps_per_epoch) * config.packs_per_step
            self._validation_numbers = self._validation_numbers[: math.ceil(_VALIDATED_SHARE * trained)]
        self._parameters = {name: value for name, value in task.model.named_parameters() if value.requires_grad}
        self._device = next(iter(self._parameters.values())).device
        own_rates = own_rates or {}
        groups: list[dict[str, Any]] = [
            {"params": [p for name, p in self._parameters.items() if name not in own_rates]}
        ]
        groups += [{"params": [self._parameters[name]], "weight_decay": 0.0} for name in own_rates]
        self._rate_factors = [1.0, *(rate / config.learning_rate for rate in own_rates.values())]
        self._optimizer = torch.optim.AdamW(groups, weight_decay=config.weight_decay, fused=True)
        self._best: dict[str, Any] | None = None
        self._rank, self._ranks = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        self.history: list[Record] = []

    def steps(self) -> Iterator[Record]:
        """Train from where the history ends, yielding after each step, when the state can be saved."""
        for step in range(len(self.history), self.schedule.steps):
            record = {"step": step + 1, **self._update(step)}
            ends_epoch = (step + 1) % self.schedule.steps_per_epoch == 0 or step + 1 == self.schedule.steps
            if ends_epoch and self._validation_numbers:
                self.task.model.eval()
                with torch.no_grad():
                    losses = self._losses(self._validation, self._validation_numbers, "validation")
                record |= {f"validation_{name}": value for name, value in losses.items()}
                self._remember_if_best(step + 1, losses["loss"])
            self.history.append(record)
            yield record

    def on_any_rank(self, is_so: bool) -> bool:
        """Every rank must ask, and all get one answer."""
        return bool(self._sum_over_ranks(torch.tensor(int(is_so), device=self._device))) if self._ranks > 1 else is_so

    def state(self) -> dict[str, Any]:
        state = {
            "parameters": {name: value.detach() for name, value in self._parameters.items()},
            "optimizer": self._optimizer.state_dict(),
            "history": self.history,
        }
        return state | {"best": self._best} if self._best else state

    def restore(self, state: dict[str, Any]) -> None:
        self._set_parameters(state["parameters"])
        self._optimizer.load_state_dict(migrated_optimizer(state, self._parameters))
        self.history = state["history"]
        self._best = state.get("best")

    def go_back_to_best(self) -> int | None:
        """The step whose weights the model now has, where the config keeps the best."""
        if not self._best:
            return None
        self._set_parameters(self._best["parameters"])
        return self._best["step"]

    def _remember_if_best(self, step: int, loss: float) -> None:
        if self._config.keep == "best" and (not self._best or loss < self._best["loss"]):
            parameters = {name: value.detach().to("cpu", copy=True) for name, value in self._parameters.items()}
            self._best = {"step": step, "loss": loss, "parameters": parameters}

    @torch.no_grad()
    def _set_parameters(self, values: Mapping[str, Tensor]) -> None:
        for name, parameter in self._parameters.items():
            parameter.copy_(values[name])

    def _update(self, step: int) -> Record:
        self.task.model.train()
        # Seeding each step gives a resumed run the same dropout, with no generator state to store.
        torch.manual_seed(random.Random(f"{self._seed} {step} {self._rank}").getrandbits(62))
        progress = step / self.schedule.steps
        losses = self._losses(self._packs, self.schedule.packs(step), step, progress)
        for name in [name for name, anchor in self._anchors.items() if progress >= anchor.start]:
            losses[f"loss_{name}"] = self._drift(name, step)
            losses["loss"] += self._weights[name] * losses[f"loss_{name}"]
        self._sum_gradients()
        norm = torch.nn.utils.clip_grad_norm_(self._parameters.values(), self._config.clip or math.inf, foreach=True)
        if not math.isfinite(losses["loss"] + float(norm)):
            raise InputError(f"the loss stopped being finite at step {step + 1}. Try a lower train.learning_rate.")
        rate = self.schedule.learning_rate(step)
        for group, factor in zip(self._optimizer.param_groups, self._rate_factors, strict=True):
            group["lr"] = rate * factor
        self._optimizer.step()
        self._optimizer.zero_grad()
        return {**losses, "learning_rate": rate, "gradient_norm": float(norm)}

    def _losses(self, table: PackTable, numbers: list[int], occasion: object, progress: float = 1) -> Record:
        """The mean of each objective over all ranks' packs; with gradients on, this rank's are accumulated."""
        packs = {number: table[number] for number in numbers}
        totals = self.task.counts(packs.values())
        names = sorted(totals)
        mine = numbers[self._rank :: self._ranks]

        def shares_of(batch: list[int]) -> Tensor:
            draws = [random.Random(f"{self._seed} {occasion} {number}") for number in batch]
            sums = self.task.sums([packs[number] for number in batch], draws, progress)
            absent = torch.zeros((), device=self._device)
            return torch.stack([sums[name] / totals[name] if name in sums else absent for name in names])

        weights = torch.tensor([self._weights[name] for name in names], device=self._device)
        means, size = torch.zeros_like(weights), self._config.packs_per_batch
        for batch in (mine[start : start + size] for start in range(0, len(mine), size)):
            means += self._take(batch, shares_of, weights)
        by_name = dict(zip(names, self._sum_over_ranks(means).tolist(), strict=True))
        loss = sum(self._weights[name] * mean for name, mean in by_name.items())
        return {"loss": loss, **{f"loss_{name}": mean for name, mean in by_name.items()}}

    def _take(self, batch: list[int], shares_of: Callable[[list[int]], Tensor], weights: Tensor) -> Tensor:
        """The batch's shares of each loss. With gradients on, those of their weighted sum are accumulated."""
        parameters = list(self._parameters.values())

        def with_gradients(part: list[int]) -> tuple[Tensor, Sequence[Tensor | None]]:
            shares = shares_of(part)
            if not torch.is_grad_enabled():
                return shares, [None] * len(parameters)
            return shares.detach(), torch.autograd.grad(shares @ weights, parameters, allow_unused=True)

        if not (self.task.has_lanes and len(batch) >= LANES):
            shares = shares_of(batch)
            if torch.is_grad_enabled():
                (shares @ weights).backward()
            return shares.detach()
        results = in_lanes(with_gradients, [batch[lane::LANES] for lane in range(LANES)])
        for _, gradients in results:  # In a fixed order, so that a run repeats to the last bit.
            for parameter, gradient in zip(parameters, gradients, strict=True):
                if gradient is not None:
                    parameter.grad = gradient.contiguous() if parameter.grad is None else parameter.grad.add_(gradient)
        return torch.stack([shares for shares, _ in results]).sum(0)

    def _drift(self, name: str, step: int) -> float:
        """One passage a step, taken by the last rank, which has the fewest packs."""
        drift = torch.zeros((), device=self._device)
        if self._rank == self._ranks - 1:
            drift = self._anchors[name].drift(random.Random(f"{self._seed} {step} {name}"))
            (self._weights[name] * drift).backward()
        return self._sum_over_ranks(drift.detach()).item()

    def _sum_gradients(self) -> None:
        for parameter in self._parameters.values():
            if parameter.grad is None:  # This rank had no pack, or none that used it.
                parameter.grad = torch.zeros_like(parameter)
        if self._ranks > 1:
            for bucket in _buckets([value.grad for value in self._parameters.values() if value.grad is not None]):
                total = self._sum_over_ranks(torch.cat([gradient.flatten() for gradient in bucket]))
                for gradient, part in zip(bucket, total.split([gradient.numel() for gradient in bucket]), strict=True):
                    gradient.copy_(part.view_as(gradient))

    def _sum_over_ranks(self, values: Tensor) -> Tensor:
        if self._ranks > 1:
            dist.all_reduce(values)
        return values


def _buckets(tensors: list[Tensor], elements: int = 2**25) -> Iterator[list[Tensor]]:
    """Few messages for LoRA's many small matrices, and no second copy of a full model's gradients."""
    bucket: list[Tensor] = []
    size = 0
    for tensor in tensors:
        bucket.append(tensor)
        size += tensor.numel()
        if size >= elements:
            yield bucket
            bucket, size = [], 0
    if bucket:
        yield bucket
