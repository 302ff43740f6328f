"""Natural language inference with any sequence classifier that names its labels."""

from collections.abc import Sequence
from threading import Lock

import numpy as np
import torch

from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.fast.deberta import skip_unreachable_positions
from loco_ray.model.layout import by_length
from loco_ray.model.loading import load_pretrained

_BATCH_TOKENS = 2048


class NliModel:
    def __init__(self, config: ModelConfig) -> None:
        device = default_device()
        kind = "AutoModelForSequenceClassification"
        self._model, self._tokenizer = load_pretrained(config, device, compute_dtype(config, device), kind)
        self._running = Lock()
        if config.fast:
            skip_unreachable_positions(self._model)
        # Models order their labels as they please.
        labels = {name.lower(): int(index) for index, name in self._model.config.id2label.items()}
        self._columns = [
            index for stem in ("entail", "contradict") for name, index in labels.items() if name.startswith(stem)
        ]
        if len(self._columns) != 2:
            raise InputError(
                f"{config.name} is not an NLI model: its labels, {', '.join(labels)}, lack entailment or contradiction."
            )

    def encode(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, list[int]]]:
        if not pairs:
            return []
        columns = self._tokenizer([premise for premise, _ in pairs], [hypothesis for _, hypothesis in pairs])
        for (premise, _), ids in zip(pairs, columns["input_ids"], strict=True):
            if len(ids) > self._tokenizer.model_max_length:
                raise InputError(
                    f"{premise[:40]!r}... and its partner take {len(ids)} tokens, more than the NLI model reads."
                )
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def judge(self, rows: Sequence[dict[str, list[int]]]) -> np.ndarray:
        """[pairs, 2]: the probabilities that the premise entails the hypothesis, and that it contradicts it."""
        relations = np.zeros((len(rows), 2))
        for group in by_length([len(row["input_ids"]) for row in rows], _BATCH_TOKENS):
            batch = self._tokenizer.pad([rows[index] for index in group], return_tensors="pt").to(self._model.device)
            with self._running, torch.inference_mode():
                relations[group] = self._model(**batch).logits.float().softmax(-1)[:, self._columns].cpu().numpy()
        return relations
