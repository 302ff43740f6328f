"""The training baseline: a padded pass for each sentence of a rule, and each rule's loss from its truth table."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from benchmarks.padded import padded_log_odds, tokenize
from loco_ray.logic.formula import Op
from loco_ray.rules.rulebase import Rule, RuleBase


class GroundRule(NamedTuple):
    subject: str
    name: str
    sentences: list[str]
    """a and b, then for `super` their negations."""
    worlds: list[list[bool]]
    """The values of the sentences under which the constraint holds."""


def ground(rule_base: RuleBase, rule: Rule, subject: str, known: Mapping[str, bool], objective: str) -> GroundRule:
    """For `a -> b` or `a -> ~b`."""
    assert isinstance(rule.formula, Op) and rule.formula.kind == "->"
    (a, b), excludes = rule.predicates, isinstance(rule.formula.args[1], Op)
    sentences = [rule_base.say(subject, name, true) for true in (True, False) for name in (a, b)]
    worlds = [
        [x, y, not x, not y]
        for x, y in product((False, True), repeat=2)
        if (not x or y != excludes) and known.get(a, x) == x and known.get(b, y) == y
    ]
    passes = 4 if objective == "super" else 2
    return GroundRule(subject, rule.name, sentences[:passes], [world[:passes] for world in worlds])


def mean_loss(model: Any, tokenizer: Any, batch: Sequence[GroundRule]) -> Tensor:
    columns = zip(*(rule.sentences for rule in batch), strict=True)
    log_odds = torch.stack([padded_log_odds(model, tokenizer, tokenize(tokenizer, texts)) for texts in columns], 1)
    losses = [
        -logsigmoid(row.where(torch.tensor(rule.worlds, device=row.device), -row)).sum(1).logsumexp(0)
        for rule, row in zip(batch, log_odds, strict=True)
    ]
    return torch.stack(losses).mean()


class RuleByRuleTrainer:
    def __init__(self, model: Any, tokenizer: Any, learning_rate: float) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._optimizer = torch.optim.AdamW(self._parameters, learning_rate, fused=True)

    def step(self, batch: Sequence[GroundRule]) -> None:
        mean_loss(self._model.train(), self._tokenizer, batch).backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        self._optimizer.step()
        self._optimizer.zero_grad()
