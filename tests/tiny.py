"""Tiny randomly initialised models with real tokenizers, and the plain way to score with them."""

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from loco_ray.model.prompts import BUILT_IN

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SENTENCES = [
    "A penguin is a bird.",
    "A penguin is not a bird.",
    "A penguin cannot fly.",
    "An oak is a tree that has very long roots and a great many green leaves in summer.",
    "Water is wet.",
    "A {statement} stays {0} text.",
]
CHAT = "{{ bos_token }}{% for m in messages %}<{{ m.role }}>\n{{ m.content }}\n{% endfor %}<assistant>\n"
_SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
_ARCHITECTURES = {
    "llama": _SIZES | {"num_key_value_heads": 2, "max_position_embeddings": 512},
    "mistral": _SIZES | {"num_key_value_heads": 2, "sliding_window": 8},
    "gemma2": _SIZES | {"num_key_value_heads": 2, "head_dim": 8, "final_logit_softcapping": 1.0},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "qwen3_5_text": _SIZES
    | {
        "num_key_value_heads": 2,
        "head_dim": 8,
        "layer_types": ["linear_attention", "full_attention"],
        **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 8),
        **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
    },
    "qwen3": _SIZES | {"num_key_value_heads": 2, "head_dim": 8},
    "qwen3_moe": _SIZES
    | {"num_key_value_heads": 2, "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "llama4_text": _SIZES
    | {"num_key_value_heads": 2, "head_dim": 8, "num_local_experts": 2, "intermediate_size_mlp": 64},
    "phi3": _SIZES | {"num_key_value_heads": 2},
    "t5": {"d_model": 32, "d_ff": 64, "d_kv": 8, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0},
    "bart": {
        "d_model": 32,
        "encoder_layers": 2,
        "decoder_layers": 1,
        "encoder_attention_heads": 4,
        "decoder_attention_heads": 4,
        "encoder_ffn_dim": 64,
        "decoder_ffn_dim": 64,
        "dropout": 0.0,
    },
    "bert": _SIZES | {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0},
}


_TEXT = _SIZES | {"num_key_value_heads": 2, "head_dim": 8}
_SEEN = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_SEEN_BY_QWEN = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
_TURNED_THREE_WAYS = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}}
WITH_VISION = {
    "gemma3": (_TEXT, _SEEN | {"image_size": 32, "patch_size": 2}),
    "mistral3": (_TEXT | {"model_type": "mistral"}, _SEEN | {"model_type": "pixtral"}),
    "qwen2_5_vl": (_SIZES | {"num_key_value_heads": 2} | _TURNED_THREE_WAYS, _SEEN_BY_QWEN),
    "qwen3_vl": (_TEXT | _TURNED_THREE_WAYS, _SEEN_BY_QWEN | {"deepstack_visual_indexes": [0]}),
    "llama4": (
        _ARCHITECTURES["llama4_text"],
        _SEEN | dict.fromkeys(("vision_output_dim", "projector_input_dim", "projector_output_dim"), 16),
    ),
}
"""The settings of the text part, and of the vision tower."""


def make_tokenizer(style="bpe", template="$A", pair=None, **special):
    """`style` is byte-level "bpe", or "sentencepiece", which marks the start of each word."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    if style == "bpe":
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    else:
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        alphabet = ["\n", *map(chr, range(33, 127))]
    texts = [*SENTENCES, BUILT_IN["true-false"].template, "Answer: true false"] * 2
    marks = ["<pad>", "<s>", "</s>", "<unk>"]
    trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=marks, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(template, pair, [("<s>", 1), ("</s>", 2)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", bos_token="<s>", eos_token="</s>", chat_template=CHAT, **special
    )


def save_model(folder, architecture="llama", tokenizer=None, labels=None):
    if architecture == "bert":
        tokenizer = make_tokenizer("bpe", "<s> $A </s>", "<s> $A </s> $B </s>", sep_token="</s>")
    tokenizer = tokenizer or make_tokenizer("bpe", "$A </s>" if architecture == "t5" else "<s> $A")
    extra = {"id2label": dict(enumerate(labels))} if labels else {}
    extra |= {"vocab_size": len(tokenizer), "initializer_range": 0.2}
    extra |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    if architecture in WITH_VISION:
        text, vision = WITH_VISION[architecture]
        config = transformers.AutoConfig.for_model(architecture, text_config=text | extra, vision_config=dict(vision))
        kind = transformers.AutoModelForImageTextToText
    else:
        config = transformers.AutoConfig.for_model(architecture, **_ARCHITECTURES[architecture], **extra)
        kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    if architecture == "bert":
        kind = transformers.AutoModelForSequenceClassification
    torch.manual_seed(0)
    kind.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def plain_log_probability(model, prompt_ids, label_ids):
    """One unpadded sequence through plain transformers."""
    with torch.no_grad():
        if model.config.is_encoder_decoder:
            logits = model(input_ids=torch.tensor([prompt_ids]), labels=torch.tensor([label_ids])).logits[0]
        else:
            logits = model(input_ids=torch.tensor([prompt_ids + label_ids])).logits[0, len(prompt_ids) - 1 : -1]
    return logits.double().log_softmax(-1)[range(len(label_ids)), label_ids].sum()


def plain_scores(model, tokenizer, statement, template=BUILT_IN["true-false"].template, labels=(" true", " false")):
    """The log-probability of each label after the prompt."""
    prompt = template.replace("{statement}", statement)
    ids = tokenizer(prompt)["input_ids"]
    if model.config.is_encoder_decoder:
        endings = [tokenizer(label.strip(), add_special_tokens=False)["input_ids"] for label in labels]
    else:
        endings = [tokenizer(prompt + label)["input_ids"][len(ids) :] for label in labels]
    return torch.stack([plain_log_probability(model, ids, ending) for ending in endings])


def plain_p(model, tokenizer, statement, *format):
    return plain_scores(model, tokenizer, statement, *format).softmax(0)[0].item()
