"""How a problem's text becomes tokens, and how many of them a model can read. No weights are loaded."""

from collections.abc import Callable, Sequence
from typing import Any

import transformers

from loco_ray.config.model import ModelConfig, PromptFormat
from loco_ray.errors import InputError
from loco_ray.model.encoding import QuestionEncoder
from loco_ray.model.hub import explaining, settings_source
from loco_ray.model.pooling_recipe import Encoded

_NO_LIMIT = 10**9


def encode_problems(tokenizer: Any, texts: Sequence[str]) -> list[Encoded]:
    """The last line is the question. An encoder that was trained on pairs of texts gets it as the second one."""
    if not texts:
        return []
    if tokenizer.sep_token:
        premises, _, questions = zip(*(text.rpartition("\n") for text in texts), strict=True)
        columns = tokenizer(list(premises), list(questions), verbose=False)
    else:
        columns = tokenizer(list(texts), verbose=False)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def require_running_text(model: ModelConfig, key: str, tokens: int) -> None:
    """That the model predicts a text token by token, and reads this many at once."""
    with explaining(f"cannot load the model {model.name!r}"):
        config = transformers.AutoConfig.from_pretrained(settings_source(model), trust_remote_code=False)
    if config.is_encoder_decoder:
        raise InputError(f"{key} needs a causal language model, and {model.name} is an encoder-decoder.")
    if tokens > (context := getattr(config.get_text_config(), "max_position_embeddings", _NO_LIMIT)):
        raise InputError(f"{key} is {tokens}, and {model.name} reads {context} tokens.")


def read_limits(model: ModelConfig) -> tuple[Any, Any, int]:
    """The model's config and tokenizer, and the most tokens that it reads."""
    source = settings_source(model)
    with explaining(f"cannot load the model {model.name!r}"):
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    return config, tokenizer, context_length(config, tokenizer)


def context_length(config: Any, tokenizer: Any) -> int:
    positions = getattr(config.get_text_config(), "max_position_embeddings", None)
    return min(positions or _NO_LIMIT, tokenizer.model_max_length)


def fit_test(
    model: ModelConfig, max_tokens: int | None, prompts: Sequence[PromptFormat]
) -> tuple[Callable[[str], bool], int]:
    """Whether a text fits, and the limit. With `prompts` it is a statement in each of them; without, a problem."""
    config, tokenizer, context = read_limits(model)
    limit = min(max_tokens or _NO_LIMIT, context)
    if not prompts:
        return lambda text: len(encode_problems(tokenizer, [text])[0]["input_ids"]) <= limit, limit
    encoder = QuestionEncoder(tokenizer, encoder_decoder=config.is_encoder_decoder, max_tokens=None)

    def fits(text: str) -> bool:
        questions = encoder.encode([text] * len(prompts), prompts)
        return all(len(question.prompt) + max(map(len, question.labels)) - 1 <= limit for question in questions)

    return fits, limit
