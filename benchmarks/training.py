"""An epoch of LoRA on BeliefBank's calibration subjects, packed against rule by rule.

The baseline's epoch takes hours, so each round times a fresh random sample of each side's own steps, and scales it up.
"""

import random
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.common import Result, beliefbank_rules, race, ratio
from benchmarks.padded import MODEL, PROMPT, load_plain
from benchmarks.peak import peak_flops, useful_flops
from benchmarks.rule_by_rule import GroundRule, RuleByRuleTrainer, ground, mean_loss
from loco_ray.config.sections import PackingConfig, TrainConfig
from loco_ray.data.facts import read_facts
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.devices import default_device
from loco_ray.model.loading import load_trainable
from loco_ray.model.quantization import import_bitsandbytes_offline
from loco_ray.records import Case, Pack
from loco_ray.rules import grounding
from loco_ray.rules.cases import fact_table
from loco_ray.training.loop import Trainer
from loco_ray.training.objectives import counts
from loco_ray.training.packs.constraints import ConstraintMaker
from loco_ray.training.packs.packfile import PackTable
from loco_ray.training.packs.packing import pack_subject
from loco_ray.training.tasks import BeliefTask

# As in configs/beliefbank/super-cpu.yaml, with epochs enough for any number of rounds.
_TRAIN = TrainConfig(epochs=1000, learning_rate=7e-4, packs_per_step=4, packs_per_batch=4)
_STEPS_PER_ROUND = 3
_BASELINE_BATCH = {"cpu": 16, "cuda": 64}


class Epoch:
    """The rules that calibration's T1 facts touch, in the form that each side takes."""

    def __init__(self, data: Path, objective: str) -> None:
        self.objective, self._rule_base = objective, (rule_base := beliefbank_rules(data))
        facts = read_facts(data / "beliefbank" / "calibration_facts.json", rule_base)
        self._facts = fact_table(fact for fact in facts if fact.predicate not in rule_base.t2_predicates)
        self.rules = [
            ground(rule_base, rule, subject, known, objective)
            for subject, known in self._facts.items()
            for rule in grounding.ground(rule_base, Case.about(subject)).touching(known)
        ]

    def packs(self, rules: list[GroundRule], factorise: bool = True) -> list[Pack]:
        packing = PackingConfig(factorise=factorise)
        wanted, maker = {(rule.subject, rule.name) for rule in rules}, ConstraintMaker(self._rule_base, packing)
        packs: list[Pack] = []
        for subject, known in self._facts.items():
            own = (
                each
                for each in maker.constraints([self.objective], Case.about(subject, known))
                if (subject, each.origin) in wanted
            )
            packs += pack_subject(subject, own, self._rule_base.sentence, packing.statements, seed=0)
        assert round(counts(packs)[self.objective]) == len(rules)
        return packs


class Steps:
    """Each call takes the next few steps of the real training loop over the whole shuffled epoch."""

    def __init__(self, task: BeliefTask, packs: list[Pack], config: TrainConfig, count: int) -> None:
        weights = dict.fromkeys(counts(packs), 1.0)
        trainer = Trainer(task, PackTable.of(packs), PackTable.of([]), weights, config)
        self._packs, self._count, self._steps, self._schedule = packs, count, trainer.steps(), trainer.schedule
        self.texts: list[list[list[str]]] = []
        """By call, then by step."""

    def __call__(self) -> None:
        steps = [self._schedule.packs(int(record["step"]) - 1) for record in islice(self._steps, self._count)]
        self.texts.append([[text for number in step for text in self._packs[number].texts] for step in steps])

    def as_epochs(self, seconds: list[float]) -> list[float]:
        """Each call's time, scaled by its share of the sentences that an epoch scores."""
        total = sum(len(pack.texts) for pack in self._packs)
        return [each * total / sum(map(len, steps)) for each, steps in zip(seconds, self.texts, strict=True)]


def require_same_loss_and_gradients(epoch: Epoch, task: BeliefTask, plain: Any, tokenizer: Any) -> None:
    """On rules of every kind, since nearly all of a random sample would have a false antecedent."""
    kinds = {str(rule.worlds): rule for rule in epoch.rules}
    rules = list({(rule.subject, rule.name): rule for rule in [*kinds.values(), *epoch.rules[:2]]}.values())
    packs = epoch.packs(rules)
    ours = task.sums(packs, [random.Random(0)] * len(packs))[epoch.objective] / len(rules)
    theirs = mean_loss(plain, tokenizer, rules)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    found, expected = (
        torch.cat([slope.flatten() for slope in torch.autograd.grad(loss, list(_trained(model).values()))])
        for loss, model in ((ours, task.model), (theirs, plain))
    )
    assert (found - expected).norm() < 1e-3 * expected.norm()


def _trained(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: value for name, value in model.named_parameters() if value.requires_grad}


def measure(objective: str, data: Path, rounds: int) -> Result:
    import_bitsandbytes_offline()
    from peft import get_peft_model

    epoch, device = Epoch(data, objective), default_device()
    packs, whole_rules = epoch.packs(epoch.rules), epoch.packs(epoch.rules, factorise=False)
    with tempfile.TemporaryDirectory() as folder:
        circuits = (
            CircuitCache(Path(folder))
            .fetch(group.shape for pack in packs + whole_rules for group in pack.groups)
            .circuits
        )
    scorer, (plain, tokenizer) = load_trainable(MODEL, _TRAIN, 0, device), load_plain()
    plain = get_peft_model(plain, replace(scorer.model.peft_config["default"], base_model_name_or_path=None))
    for value in _trained(scorer.model).values():  # Half of a new adapter is zero, and the other half has no gradient.
        value.data += 0.01 * torch.randn_like(value)
    assert not plain.load_state_dict(_trained(scorer.model), strict=False).unexpected_keys
    task = BeliefTask(scorer, circuits, [PROMPT])
    require_same_loss_and_gradients(epoch, task, plain, tokenizer)

    batch = _BASELINE_BATCH[device.type]
    ours, whole = Steps(task, packs, _TRAIN, _STEPS_PER_ROUND), Steps(task, whole_rules, _TRAIN, 1)

    def baseline(model: Any) -> Callable[[], None]:
        theirs, draw = RuleByRuleTrainer(model, tokenizer, _TRAIN.learning_rate), random.Random(0)
        return lambda: theirs.step(draw.sample(epoch.rules, batch))

    seconds = race(
        {"ours": ours, "padded": baseline(plain), "whole": whole, "same_kernels": baseline(scorer.model)}, rounds
    )
    epochs = {name: [each * len(epoch.rules) / batch for each in seconds[name]] for name in ("padded", "same_kernels")}
    epochs |= {"ours": ours.as_epochs(seconds["ours"]), "whole": whole.as_epochs(seconds["whole"])}

    def flops(texts: list[str]) -> int:
        return useful_flops(plain.config, scorer.encoder.encode(texts, [PROMPT] * len(texts)), _TRAIN.lora.rank)

    rates = [sum(map(flops, steps)) / each for steps, each in zip(ours.texts, seconds["ours"], strict=True)]
    return {
        "ratio": ratio(epochs["padded"], epochs["ours"]),
        "ratio_with_same_kernels": ratio(epochs["same_kernels"], epochs["ours"]),
        "ratio_without_factorising": ratio(epochs["padded"], epochs["whole"]),
        "share_of_peak": median(rates) / peak_flops(device),
        "peak_gflops": peak_flops(device) / 1e9,
        "constraints": len(epoch.rules),
        "epoch_seconds": median(epochs["ours"]),
        "baseline_epoch_seconds": median(epochs["padded"]),
    }


measure_super, measure_f_imp = partial(measure, "super"), partial(measure, "f-imp")
