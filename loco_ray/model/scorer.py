"""Statements in, the log-odds that the model calls each true out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from loco_ray.config.model import ModelConfig, PromptFormat
from loco_ray.model import layout
from loco_ray.model.encoding import Question, QuestionEncoder
from loco_ray.model.fast import narrowing
from loco_ray.model.fast.lanes import has_dropout, has_lanes, in_lanes
from loco_ray.progress import say

# Dense attention is quadratic in a tree's size, and small products waste the processor.
_TREE_TOKENS = {"cpu": 448, "cuda": 2048}
_PADDED_TREES = 4
_BLOCKED_TREES = 2
_LEAK_TOLERANCE = 1e-4
_WITHOUT_OWN_WINDOWS = ("llama", "mistral", "qwen2", "qwen3")
_SMALL_PROBE_TOKENS = 160  # Enough for attention to run in blocks.
_MIN_LANE_TOKENS = 384  # Two smaller passes lose more by reading the weights twice than they gain.


class Scores(NamedTuple):
    p: list[float]
    label_mass: list[float]
    """The probability that the two labels held together, before any renormalising."""


class LabelScorer:
    def __init__(self, model: Any, tokenizer: Any, config: ModelConfig, dtype: torch.dtype = torch.float32) -> None:
        self.model, self.tokenizer, self.device = model, tokenizer, model.device
        self._raw, self._dtype = config.probability == "raw", dtype
        self._is_fast = config.fast
        self.can_chat = bool(tokenizer.chat_template) and not model.config.is_encoder_decoder
        text_config = model.config.get_text_config()
        self._context = context = getattr(text_config, "max_position_embeddings", None)
        self._window = getattr(text_config, "sliding_window", None)
        self._has_passed_window = False
        self._decoder_start = _decoder_start(model) if model.config.is_encoder_decoder else None
        self.encoder = QuestionEncoder(tokenizer, encoder_decoder=model.config.is_encoder_decoder, max_tokens=context)
        dense_tokens, blocked = _TREE_TOKENS[self.device.type], text_config._attn_implementation == "sdpa"
        tree_tokens = config.batch_tokens or dense_tokens * (_BLOCKED_TREES if blocked else 1)
        self._tree_tokens = min(tree_tokens, context or tree_tokens)
        self._padded_tokens = config.batch_tokens or _PADDED_TREES * dense_tokens
        self._last_layer = narrowing.last_layer(model)
        self.uses_tree = config.fast and not model.config.is_encoder_decoder
        if self.uses_tree and not (self._last_layer and self._tree_agrees()):
            self._last_layer = None
            self.uses_tree = self._tree_agrees()
            if not self.uses_tree:
                say(f"{config.name} cannot share a prefix between prompts, so it reads each whole, which is slower.")

    @property
    def trains_in_lanes(self) -> bool:
        """Each lane holds gradients of its own, which only an adapter's are small enough for.

        In fewer bits a usual step's products are so brief that lanes lose more by waiting for Python than they gain.
        """
        is_suited = hasattr(self.model, "peft_config") and self._dtype == torch.float32
        return self._is_fast and is_suited and has_lanes(self.model) and not has_dropout(self.model)

    def log_odds(self, statements: Sequence[str], prompts: Sequence[PromptFormat]) -> Tensor:
        """Differentiable. Each statement has a prompt of its own."""
        questions = self.encoder.encode(statements, prompts)
        # Between two one-token labels the softmax's denominator cancels.
        labels_only = not self._raw and all(len(label) == 1 for question in questions for label in question.labels)
        return self._log_odds(self._label_log_probs(questions, self.uses_tree, labels_only))

    def log_odds_and_mass(self, statements: Sequence[str], prompts: Sequence[PromptFormat]) -> tuple[Tensor, Tensor]:
        """Differentiable: the log-odds, and the log of the two labels' total probability under the full softmax."""
        log_probs = self._label_log_probs(self.encoder.encode(statements, prompts), self.uses_tree)
        return self._log_odds(log_probs), log_probs.logsumexp(-1)

    def score(self, statements: Sequence[str], prompt: PromptFormat) -> Scores:
        return self.score_questions(self.encoder.encode(statements, [prompt] * len(statements)))

    def score_questions(self, questions: Sequence[Question]) -> Scores:
        with torch.inference_mode():
            log_probs = self._in_halves(questions).double()
        return Scores(self._log_odds(log_probs).sigmoid().tolist(), log_probs.exp().sum(-1).tolist())

    def option_log_probs(self, questions: Sequence[Question]) -> Tensor:
        """Differentiable: [questions, labels], under the full softmax. One with fewer labels ends in zeros."""
        return self._label_log_probs(questions, self.uses_tree)

    def prompt_states(self, questions: Sequence[Question]) -> Tensor:
        """Differentiable: for each prompt, the mean of the last layer's states over its tokens."""
        backbone = self.model.get_decoder() if self._decoder_start is None else self.model.get_encoder()
        padded = layout.pad_right([question.prompt for question in questions], self.tokenizer.pad_token_id or 0)
        inputs = {name: tensor.to(self.device) for name, tensor in padded.items()}
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            states, mask = backbone(**inputs).last_hidden_state.float(), inputs["attention_mask"][..., None]
        return (states * mask).sum(1) / mask.sum(1)

    def choose(self, questions: Sequence[Question]) -> list[list[float]]:
        """For questions with the same number of labels: each label's share of the probability that they hold."""
        with torch.inference_mode():
            return self._in_halves(questions).double().softmax(-1).tolist()

    def _in_halves(self, questions: Sequence[Question]) -> Tensor:
        """As `_label_log_probs`, in two lanes where there is work enough for both."""
        may_split = self._is_fast and has_lanes(self.model)
        halves = layout.halves(questions, self.uses_tree, _MIN_LANE_TOKENS) if may_split else None
        if not halves:
            return self._label_log_probs(questions, self.uses_tree)
        parts = in_lanes(lambda half: self._label_log_probs([questions[i] for i in half], self.uses_tree), halves)
        return torch.cat(parts)[torch.tensor([*halves[0], *halves[1]]).argsort()]

    def _log_odds(self, log_probs: Tensor) -> Tensor:
        yes, no = log_probs.unbind(-1)
        if not self._raw:
            return yes - no
        # 1 - p(yes) rounds to nothing when the model is sure, but it is never less than p(no).
        return yes - torch.maximum((-yes.clamp(max=-1e-30).expm1()).log(), no)

    def _label_log_probs(self, questions: Sequence[Question], tree: bool, labels_only: bool = False) -> Tensor:
        """[questions, labels]; with `labels_only`, up to a constant in each row."""
        if tree := tree and self._fit_the_window(questions):
            batches = layout.trees(questions, self._tree_tokens, self._dtype, self.device, self._context)
        else:
            pad = self.tokenizer.pad_token_id or 0
            batches = layout.padded(questions, self._padded_tokens, pad, self._decoder_start)
        width = max((len(question.labels) for question in questions), default=2)
        totals = torch.zeros(width * len(questions), device=self.device)
        for batch in batches:
            # Nothing here waits for a result, so the host lays out the next batch while a GPU computes this one.
            places, tokens, owners, labels = torch.tensor(batch.reads, device=self.device).unbind(-1)
            rows = torch.tensor(sorted({token for _, token, *_ in batch.reads}), device=self.device)
            logits = self._logits(batch, rows, labels_only, tree)
            values = logits[places, tokens] - (0 if labels_only else logits.logsumexp(-1)[places])
            totals = totals.index_add(0, width * owners + labels, values)
        return totals.view(-1, width)

    def _fit_the_window(self, questions: Sequence[Question]) -> bool:
        """A mask of ours replaces the model's sliding window, so a prompt must fit in it."""
        if not self._window or all(len(q.prompt) + max(map(len, q.labels)) <= self._window for q in questions):
            return True
        if not self._has_passed_window:
            self._has_passed_window = True
            say(f"Prompts longer than the model's window of {self._window:,} tokens are read whole, which is slower.")
        return False

    def _logits(self, batch: layout.Batch, rows: Tensor, rows_only: bool, tree: bool) -> Tensor:
        inputs = {name: tensor.to(self.device) for name, tensor in batch.inputs.items()}
        positions = torch.tensor(list(batch.places), device=self.device)
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            if not self._is_fast:
                return self.model(**inputs, use_cache=False).logits.flatten(0, 1)[positions].float()
            with (
                narrowing.feeding_forward_only(self._last_layer if tree else None, positions),
                narrowing.projecting_only(self.model.get_output_embeddings(), positions, rows, rows_only),
            ):
                return self.model(**inputs, use_cache=False).logits[0].float()

    def _tree_agrees(self) -> bool:
        """Try a tree of the full size, since some models ignore the mask and others apply a window by index.

        Rounding in few bits can hide a leak between branches. So the tree is run again with other tokens in the
        other branches: the arithmetic is then the same, and any difference is a leak.
        """
        generator = torch.Generator().manual_seed(0)
        is_known = self.model.config.model_type in _WITHOUT_OWN_WINDOWS
        tokens = min(self._tree_tokens, _SMALL_PROBE_TOKENS) if is_known else self._tree_tokens
        ids = torch.randint(len(self.tokenizer), (tokens // 4 + 2, 6), generator=generator).tolist()
        questions = sorted(Question((*ids[0][:3], *row[:4]), ((row[4],), (row[5],))) for row in ids)
        questions = questions[: max(2, (tokens - 3) // 4)]
        was_training = self.model.training
        self.model.eval()
        try:
            with torch.no_grad():
                expected = self._label_log_probs(questions[-4:], tree=False)
                try:
                    found = self._label_log_probs(questions, tree=True)[-4:]
                    if self._dtype != torch.float32 and self._leaks(questions, found[-1]):
                        return False
                except torch.OutOfMemoryError:
                    raise
                except (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError):
                    return False
        finally:
            self.model.train(was_training)
        return bool((found - expected).abs().mean() < (2e-4 if self._dtype == torch.float32 else 0.2))

    def _leaks(self, questions: list[Question], of_the_last: Tensor) -> bool:
        *others, last = questions
        altered = [
            each._replace(prompt=(*each.prompt[:-1], (each.prompt[-1] + 1) % len(self.tokenizer))) for each in others
        ]
        again = self._label_log_probs([*altered, last], tree=True)[-1]
        return not torch.allclose(again, of_the_last, rtol=0, atol=_LEAK_TOLERANCE)


def _decoder_start(model: Any) -> int:
    start = getattr(model.config, "decoder_start_token_id", None)
    return model.generation_config.decoder_start_token_id if start is None else start
