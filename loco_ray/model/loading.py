"""Loads models for scoring or tuning, and saves tuned ones."""

from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import transformers

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.io.files import node_copy
from loco_ray.io.storage import location
from loco_ray.model.devices import avoid_cudnn_attention, compute_dtype, default_device, is_emulated
from loco_ray.model.fast.kernels import keep_freed_memory, speed_up_linear_layers
from loco_ray.model.fast.packed import pack_linear_layers, round_to_int8
from loco_ray.model.hub import explaining, model_source
from loco_ray.model.quantization import (
    bitsandbytes_only_if_loaded,
    import_bitsandbytes_offline,
    is_quantized,
    keep_weights_trainable,
    nf4,
)
from loco_ray.model.scorer import LabelScorer
from loco_ray.model.targets import unadaptable_layers
from loco_ray.progress import warn

transformers.logging.disable_progress_bar()

_KINDS_IN_WORDS = {"AutoModel": "a whole model", "AutoModelForSequenceClassification": "a classifier"}


def import_ahead() -> None:
    """Imports what every model needs. That takes seconds, so a process does it while it waits for others."""
    import_module("transformers.modeling_utils")
    import_module("transformers.masking_utils")


def load_scorer(config: ModelConfig, adapter: Path | None = None) -> LabelScorer:
    device = default_device()
    dtype = compute_dtype(config, device)
    model, tokenizer = load_pretrained(config, device, dtype)
    model = with_adapter(model, config, adapter).eval()
    scorer = LabelScorer(model, tokenizer, config, dtype)  # It probes the tree, which int8 would blur.
    ready_for_reading(model, config)
    return scorer


def load_trainable(config: ModelConfig, train: TrainConfig, seed: int, device: torch.device) -> LabelScorer:
    return LabelScorer(*load_for_tuning(config, train, seed, device), config, compute_dtype(config, device))


def with_adapter(model: Any, config: ModelConfig, adapter: Path | None) -> Any:
    model = beside_adapter(model, config, adapter)
    if not adapter:
        return model
    # Merging is faster, but in fewer bits it would round a small update away.
    if model.dtype == torch.float32 and not is_quantized(model):
        return model.merge_and_unload()
    if config.fast:
        from loco_ray.model.fast.lora import fuse_lora_layers

        fuse_lora_layers(model)
    return model


def ready_for_reading(model: Any, config: ModelConfig) -> None:
    """Its weights must not change afterwards."""
    _warn_if_emulated(config.dtype, model.device)
    if config.dtype == "int8":
        round_to_int8(model)
    if config.fast and not is_quantized(model):
        pack_linear_layers(model)


def _warn_if_emulated(dtype: str, device: torch.device) -> None:
    if is_emulated(dtype, device):
        warn(f"this processor has no instructions for {dtype}, so float32 would be faster.")


def beside_adapter(model: Any, config: ModelConfig, adapter: Path | None) -> Any:
    """Unmerged."""
    if not adapter:
        return model
    from peft import PeftModel

    with explaining(f"the adapter {adapter} does not fit {config.name}"), bitsandbytes_only_if_loaded():
        return PeftModel.from_pretrained(
            model, str(adapter), torch_device=str(model.device), strict_adapter_check="error"
        )


def load_for_tuning(
    config: ModelConfig, train: TrainConfig, seed: int, device: torch.device, kind: str = ""
) -> tuple[Any, Any]:
    torch.manual_seed(seed)
    if config.dtype != "int8":  # That trains in float32.
        _warn_if_emulated(config.dtype, device)
    # Weights that are updated stay in float32, whatever the products are computed in.
    dtype = compute_dtype(config, device) if train.method == "lora" else torch.float32
    model, tokenizer = load_pretrained(config, device, dtype, kind)
    if train.gradient_checkpointing:
        with explaining(f"train.gradient_checkpointing does not fit {config.name}"):
            # A GPU machine with no network keeps its own transformers, which may have only the older name.
            enable = getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
            enable({"use_reentrant": False})
    if train.method == "lora":
        model = _with_new_adapter(model, config, train, kind)
    return model, tokenizer


def _with_new_adapter(model: Any, config: ModelConfig, train: TrainConfig, kind: str) -> Any:
    from peft import LoraConfig, get_peft_model

    from loco_ray.model.fast.lora import fuse_lora_layers

    language_task = "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM"
    settings = LoraConfig(
        r=train.lora.rank,
        lora_alpha=train.lora.alpha,
        lora_dropout=train.lora.dropout,
        target_modules=train.lora.targets,
        exclude_modules=unadaptable_layers(model) or None,
        task_type="FEATURE_EXTRACTION" if kind else language_task,
    )
    with explaining(f"train.lora does not fit {config.name}"), bitsandbytes_only_if_loaded():
        model = get_peft_model(model, settings, revision=config.revision)
    model.peft_config["default"].base_model_name_or_path = config.name  # Not the cache folder that it was read from.
    if train.start_from:
        _take_over(model, node_copy(location(train.start_from)))
    if config.fast:
        fuse_lora_layers(model)
    return model


def _take_over(model: Any, adapter: Path) -> None:
    from peft import get_peft_model_state_dict, load_peft_weights, set_peft_model_state_dict

    weights = load_peft_weights(str(adapter), str(model.device))
    own = get_peft_model_state_dict(model, save_embedding_layers=False)
    shapes = [{name: value.shape for name, value in each.items()} for each in (weights, own)]
    if shapes[0] != shapes[1]:
        raise InputError(f"train.start_from: {adapter} has another model or other targets than this job.")
    set_peft_model_state_dict(model, weights)


def save_tuned(model: Any, tokenizer: Any, folder: Path) -> None:
    if hasattr(model, "peft_config"):
        # Left to itself, PEFT asks the Hub whether the vocabulary has changed.
        model.save_pretrained(folder, save_embedding_layers=False)
    else:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def load_pretrained(config: ModelConfig, device: torch.device, dtype: torch.dtype, kind: str = "") -> tuple[Any, Any]:
    """`kind` names one of transformers' Auto classes; by default, the model's language-modelling one."""
    with explaining(f"cannot load the model {config.name!r}"):
        source = model_source(config)
        stored = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        parts = stored, stored.get_text_config(decoder=True)  # transformers looks in both.
        if config.quantization or any(hasattr(part, "quantization_config") for part in parts):
            import_bitsandbytes_offline()
        model, report = getattr(transformers, _auto_class(stored, kind)).from_pretrained(
            source,
            trust_remote_code=False,
            dtype=dtype,
            attn_implementation=config.attention,
            device_map={"": device},
            output_loading_info=True,
            **({"quantization_config": nf4(dtype)} if config.quantization else {}),
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    # transformers fills missing weights at random. A bare backbone may lack a pooler, which we never use.
    if missing := sorted(key for key in report["missing_keys"] if kind != "AutoModel" or "pooler" not in key):
        wanted = _KINDS_IN_WORDS.get(kind, "a language model")
        advice = "" if kind else " An encoder needs model.readout=head."
        raise InputError(f"{config.name} is not {wanted}: it has no weights for {missing[0]}.{advice}")
    if device.type == "cuda":
        avoid_cudnn_attention()
    keep_weights_trainable(model)
    if config.fast:
        keep_freed_memory()
        speed_up_linear_layers(model)
    return model, tokenizer


def _auto_class(config: Any, kind: str) -> str:
    if kind == "AutoModel" and any(saved.endswith("EncoderModel") for saved in config.architectures or ()):
        is_known = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        return "AutoModelForTextEncoding" if is_known else kind  # Half of an encoder-decoder, such as sentence-t5.
    if kind:
        return kind
    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    has_text_alone = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return "AutoModelForImageTextToText" if sees and not has_text_alone else "AutoModelForCausalLM"
