"""Keeps items' texts within what a model reads, and says which of them were too long."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from loco_ray.config.model import PromptFormat
from loco_ray.errors import InputError
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.onnx.files import PlainTokenizer, graph_folder, runs_on_onnx
from loco_ray.model.pooling_recipe import find_recipe
from loco_ray.model.prompts import after_context, document_context

# A shorter or a reworded sentence may take more tokens, and a text's ends may split differently inside a prompt.
_MARGIN = 16
_MARK_TOKENS = 6


class TextFitter:
    def __init__(self, spec: ScorerSpec, longest_statement: str, other_prompts: Sequence[PromptFormat] = ()) -> None:
        config, self._tokenizer, context = _limits(spec)
        if spec.model.readout == "head":
            lead = find_recipe(spec.model, spec.adapter).as_read("")
            around = len(self._tokenizer(lead)["input_ids"]) + (_MARGIN if lead else 0)
        elif spec.model.readout == "nli":
            around = len(self._tokenizer("a", longest_statement)["input_ids"]) + _MARGIN
            context = min(context, self._tokenizer.model_max_length)
        else:
            from loco_ray.model.encoding import QuestionEncoder

            encoder = QuestionEncoder(self._tokenizer, encoder_decoder=config.is_encoder_decoder, max_tokens=None)
            short_text, prompts = document_context("a"), [spec.prompt, *other_prompts]
            asks = [after_context(short_text, longest_statement, prompt) for prompt in prompts]
            questions = encoder.encode([text for text, _ in asks], [prompt for _, prompt in asks])
            around = max(len(each.prompt) + max(map(len, each.labels)) for each in questions) + _MARGIN
        self._room: int = context - around
        self.limit: int = min(self._room, (spec.texts and spec.texts.max_tokens) or context)
        if self.limit < 1:
            raise InputError(f"{spec.model.name} reads {context} tokens, and the prompt leaves none for a text.")

    def share(self, parts: int) -> "TextFitter":
        """For one of several texts that a prompt holds."""
        shared = copy(self)
        shared.limit = max(1, min(self.limit, self._room // parts - _MARK_TOKENS))
        return shared

    def starts(self, texts: Sequence[str]) -> dict[int, str]:
        """For each text that is too long, by its place: as much of its start as fits."""
        starts = {}
        for number, text in enumerate(texts):
            if len(text.encode()) >= self.limit and (start := self._start(text)) != text:  # No token is under a byte.
                starts[number] = start
        return starts

    def _start(self, text: str) -> str:
        while True:  # A word that is cut in two may take more tokens than it did.
            tokens = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
            if len(tokens["input_ids"]) <= self.limit:
                return text
            text = text[: min(tokens["offset_mapping"][self.limit][0], len(text) - 1)]


def _limits(spec: ScorerSpec) -> tuple[Any, Any, int]:
    """As `read_limits`, but without transformers for a head that has its ONNX files."""
    if runs_on_onnx(spec.model) and (folder := graph_folder(spec)).exists():
        tokenizer = PlainTokenizer(folder)
        return None, tokenizer, tokenizer.model_max_length
    from loco_ray.model.lengths import read_limits

    return read_limits(spec.model)
