"""Models of Llama 3's shapes with random weights, and sentences and questions for them, made with no download."""

from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from benchmarks.padded import PROMPT
from loco_ray.english.option_orders import rotations
from loco_ray.model.askings import Asking
from loco_ray.model.prompts import render
from loco_ray.rules.formats.rules import read_rules

_KEYS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
)
SHAPES = {
    "tiny": (128, 256, 2, 4, 2, 2048),
    "1B": (2048, 8192, 16, 32, 8, 128_256),
    "8B": (4096, 14_336, 32, 32, 8, 128_256),
}


def sentences(count: int) -> list[str]:
    """The demo's sentences and their negations, subject after subject."""
    rule_base = read_rules(Path(__file__).parents[2] / "loco_ray" / "demo" / "rules.yaml")
    subjects = range(count // len(rule_base.predicates))
    asked = ((f"animal {n}", name, true) for n in subjects for name in rule_base.predicates for true in (True, False))
    return [rule_base.say(*each) for each in asked][:count]


def askings(count: int) -> list[Asking]:
    """Questions of four options, each in its four rotations."""
    orders = rotations(("a mammal", "a bird", "a fish", "an insect"))
    wording = "A field guide has a page on animal {}. To which class does it belong?"
    return [Asking(wording.format(n), options=order) for n in range(count // len(orders)) for order in orders]


def save_random_model(size: str, folder: Path, count: int, device: torch.device) -> None:
    """Its tokenizer is learnt from so many sentences and askings, so that most words are one token."""
    learnt = Tokenizer(models.BPE())
    learnt.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    lines = [render(PROMPT, text) + label for text in sentences(count) for label in (PROMPT.positive, PROMPT.negative)]
    lines += [f"{asking.message} {letter}" for asking in askings(count) for letter in asking.letters]
    learnt.train_from_iterator(
        lines, trainers.BpeTrainer(vocab_size=2048, special_tokens=["<pad>"], show_progress=False)
    )
    transformers.PreTrainedTokenizerFast(tokenizer_object=learnt, pad_token="<pad>").save_pretrained(folder)
    config = transformers.LlamaConfig(**dict(zip(_KEYS, SHAPES[size], strict=True)), max_position_embeddings=8192)
    torch.manual_seed(0)
    with device:
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
