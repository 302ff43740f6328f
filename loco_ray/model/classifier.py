"""What chooses a question's answer in training: the CCT paper's three-way head, or a language model by itself."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.io.files import node_copy
from loco_ray.io.storage import location
from loco_ray.model.adapters import HEAD
from loco_ray.model.askings import Asking
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.hub import model_source
from loco_ray.model.lengths import Encoded, context_length, encode_problems
from loco_ray.model.loading import load_for_tuning, load_pretrained, ready_for_reading, save_tuned, with_adapter
from loco_ray.model.pooling import BACKBONE, Pooled, Pooling, load_pooling
from loco_ray.model.pooling_recipe import Recipe
from loco_ray.model.scorer import LabelScorer
from loco_ray.records import LABELS

_NO_OPTION = -1e4  # Finite, since a divergence subtracts one from another.


class Choices(NamedTuple):
    """Each has a row for each text."""

    logits: Tensor
    states: Tensor
    log_mass: Tensor
    """The log-probability of writing any option at all. It is 0 where nothing is written."""


class Chooser(Protocol):
    has_lanes: bool

    @property
    def tuned(self) -> torch.nn.Module: ...

    def choose(self, texts: Sequence[str], needs_states: bool) -> Choices: ...


class OptionChooser:
    """A language model. Its texts are askings in JSON, and its columns their options, sorted so that orders line up."""

    def __init__(self, scorer: LabelScorer, system: str) -> None:
        self.tuned, self._scorer, self._system = scorer.model, scorer, system
        _turn_off_dropout(scorer.model)
        self.has_lanes = scorer.trains_in_lanes

    def choose(self, texts: Sequence[str], needs_states: bool) -> Choices:
        askings = [Asking.from_json(json.loads(text)) for text in texts]
        questions = [
            each._replace(labels=tuple(label for _, label in sorted(zip(asking.options, each.labels, strict=True))))
            for asking, each in zip(askings, self._scorer.encoder.encode_askings(askings, self._system), strict=True)
        ]
        log_probs = self._scorer.option_log_probs(questions)
        sizes = torch.tensor([len(asking.options) for asking in askings], device=log_probs.device)
        is_absent = torch.arange(log_probs.shape[1], device=sizes.device) >= sizes[:, None]
        log_probs = log_probs.masked_fill(is_absent, _NO_OPTION)
        states = self._scorer.prompt_states(questions) if needs_states else log_probs
        is_written = sizes.new_tensor([not asking.in_blank for asking in askings])
        return Choices(log_probs, states, log_probs.logsumexp(-1) * is_written)


class Classifier(Pooled):
    """A linear layer from the mean of a backbone's last states to true, false and unknown."""

    has_lanes = False

    def __init__(self, backbone: Any, tokenizer: Any, config: ModelConfig) -> None:
        super().__init__(backbone, tokenizer, config, Pooling(Recipe(), tokenizer))
        self.head = torch.nn.Linear(self.width, len(LABELS)).to(self.device)

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        rows, limit = encode_problems(self.tokenizer, texts), context_length(self.backbone.config, self.tokenizer)
        for text, row in zip(texts, rows, strict=True):
            if (length := len(row["input_ids"])) > limit:
                raise InputError(f"the problem {text[:40]!r}... has {length:,} tokens, and the model reads {limit:,}.")
        return rows

    @property
    def tuned(self) -> torch.nn.Module:
        return self

    def choose(self, texts: Sequence[str], needs_states: bool) -> Choices:
        logits, states = self(self.encode(texts))
        return Choices(logits, states, logits.new_zeros(len(logits)))

    def forward(self, rows: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """The logits [rows, labels], and the pooled states [rows, width]."""
        states = self.states(rows)
        return self.head(states), states

    def probabilities(self, rows: Sequence[Encoded]) -> list[list[float]]:
        with torch.inference_mode():
            return self(rows)[0].softmax(-1).tolist() if rows else []

    def save(self, folder: Path) -> None:
        save_tuned(self.backbone, self.tokenizer, folder)
        save_file(self.head.state_dict(), folder / HEAD, metadata={"labels": ",".join(LABELS)})


def new_classifier(config: ModelConfig, train: TrainConfig, seed: int, device: torch.device) -> Classifier:
    """A classifier to train. It goes on from the head in `train.start_from`, if that has one."""
    classifier = Classifier(*load_for_tuning(config, train, seed, device, BACKBONE), config)
    if train.start_from and (head := node_copy(location(train.start_from)) / HEAD).exists():
        classifier.head.load_state_dict(load_file(head))
    return classifier


def load_classifier(config: ModelConfig, adapter: Path | None) -> Classifier:
    """The head lies beside the adapter, or beside the weights of a fully tuned model."""
    head = (adapter or Path(model_source(config))) / HEAD
    if not head.exists():
        raise InputError(f"{head.parent} has no {HEAD}: it was not tuned with cct, vanilla or augmented.")
    device = default_device()
    backbone, tokenizer = load_pretrained(config, device, compute_dtype(config, device), BACKBONE)
    classifier = Classifier(with_adapter(backbone, config, adapter), tokenizer, config)
    classifier.head.load_state_dict(load_file(head))
    ready_for_reading(classifier.backbone, config)
    return classifier.eval()


def embed(config: ModelConfig, texts: Sequence[str]) -> Tensor:
    """The pooled state of each text, as a head would be given it."""
    device = default_device()
    backbone, tokenizer = load_pretrained(config, device, compute_dtype(config, device), BACKBONE)
    pooling, limit = load_pooling(config, tokenizer), context_length(backbone.config, tokenizer)
    rows = [dict(tokenizer(pooling.recipe.as_read(text), verbose=False)) for text in texts]
    for text, row in zip(texts, rows, strict=True):
        if len(row["input_ids"]) > limit:
            raise InputError(f"the statement {text[:40]!r}... is longer than {config.name} reads.")
    with torch.inference_mode():
        return Pooled(backbone, tokenizer, config, pooling).eval().states(rows).cpu()


def _turn_off_dropout(model: torch.nn.Module) -> None:
    """Turns off all but an adapter's dropout. Askings would differ by its noise, and learn to agree by being unsure."""
    for name, module in model.named_modules():
        for rate in ("p", "dropout", "attention_dropout", "activation_dropout") if "lora_dropout" not in name else ():
            if isinstance(getattr(module, rate, None), float) and (rate != "p" or isinstance(module, torch.nn.Dropout)):
                setattr(module, rate, 0.0)
