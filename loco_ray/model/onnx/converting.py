"""Converts a head into ONNX files, and checks that they give the vectors that torch does."""

import json
import logging
import shutil
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxscript.optimizer import optimize_ir
from onnxscript.rewriter.pattern import RewriteRule
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import normalize

from loco_ray.config.sections import ResourcesConfig
from loco_ray.errors import InputError
from loco_ray.io.files import write_json
from loco_ray.model.adapters import ScorerSpec, spec_for
from loco_ray.model.devices import limited_to
from loco_ray.model.head import PredicateHead, load_head
from loco_ray.model.hub import ONNX_NOTE
from loco_ray.model.layout import pad_right
from loco_ray.model.onnx.files import FLOAT32, FORMAT_VERSION, INT8, TOKENIZER, PlainTokenizer
from loco_ray.model.onnx.int8 import round_to_int8, save
from loco_ray.model.onnx.running import open_session, unpadded

_OPSET = 23  # The first with attention as one operator.
_SAMPLE = (
    "The train leaves at noon. Why do volcanoes erupt? I lost my old guitar, so please order 3 bowls of green soup!"
)
_LONGEST_CHECKED = 512
_HEADS_FIRST = [0, 2, 1, 3]
_MOST_APART = 1e-3


class Unconvertible(InputError):
    """The model cannot be put into a graph."""


class _Graph(torch.nn.Module):
    def __init__(self, head: PredicateHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        vectors = normalize(self.head.pooled(input_ids=input_ids, attention_mask=attention_mask))
        return self.head.log_odds_of(vectors), vectors


def convert(spec: ScorerSpec, wordings: Mapping[str, str], folder: Path) -> None:
    """Writes the graph in float32 and in int8, with its tokenizer."""
    plain = spec._replace(model=spec.model.model_copy(update={"dtype": "float32", "fast": False}))
    folder.mkdir(exist_ok=True)
    with limited_to(ResourcesConfig(gpu=False)):
        head = load_head(plain, wordings).eval()
        if not hasattr(head.tokenizer, "backend_tokenizer"):
            raise Unconvertible("ONNX needs a tokenizer of the `tokenizers` library, and this model has none.")
        _save_tokenizer(head, folder)
        sample = head.tokenizer(head.pooling.recipe.as_read(_SAMPLE))["input_ids"][: head.context]
        try:
            _save_graph(head, sample, folder / FLOAT32)
        except torch.onnx.OnnxExporterError as error:
            raise Unconvertible(f"torch cannot convert this model to ONNX: {_first_line(error)}") from error
        _require_faithful(head, sample, folder)
    round_to_int8(folder / FLOAT32, folder / INT8, sample)


def replace_weights(folder: Path, wordings: Mapping[str, str]) -> None:
    """Turns a merged model's folder into an ONNX export."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # The weights stay mapped while it is converted.
        merged = Path(shutil.move(folder, scratch))
        shutil.copytree(merged, folder, ignore=shutil.ignore_patterns("model*.safetensors*"))
        convert(spec_for(str(merged), None, None), wordings, folder)


def _save_tokenizer(head: PredicateHead, folder: Path) -> None:
    """As transformers set it up, less any padding or cutting that the model's files ask for."""
    tokenizer = Tokenizer.from_str(head.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER))
    write_json(folder / ONNX_NOTE, {"format_version": FORMAT_VERSION, "max_tokens": head.context})


def _save_graph(head: PredicateHead, sample: list[int], path: Path) -> None:
    inputs = {name: torch.from_numpy(rows) for name, rows in unpadded([sample] * 2).items()}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # They speak of the exporter's own insides.
        program = torch.onnx.export(
            _Graph(head).eval(),
            kwargs=inputs,
            output_names=["log_odds", "vector"],
            dynamic_shapes={name: {0: "texts", 1: "tokens"} for name in inputs},
            opset_version=_OPSET,
            verbose=False,
            optimize=False,  # It would also fuse rotary embeddings, into an operator that fails on two texts.
        )
    assert program
    optimize_ir(program.model)
    RewriteRule(_attention_on_heads, _attention_on_tokens).apply_to_model(program.model)
    optimize_ir(program.model)  # The transposes that are left now cancel.
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with this machine's paths.
    model.metadata_props.add(key="predicates", value=json.dumps(list(head.columns)))
    save(model, path)


def _attention_on_heads(op: Any, query: Any, key: Any, value: Any, mask: Any) -> Any:
    by_head = (op.Transpose(each, perm=_HEADS_FIRST) for each in (query, key, value))
    return op.Attention(*by_head, mask, _outputs=["attended"])


def _attention_on_tokens(op: Any, query: Any, key: Any, value: Any, mask: Any, attended: Any) -> Any:
    """The same, with the heads side by side as the layers give them. That saves four copies, and a tenth of a pass."""
    heads = {"q_num_heads": query.shape[2], "kv_num_heads": key.shape[2]}
    by_token = [op.Reshape(each, op.Constant(value_ints=[0, 0, -1])) for each in (query, key, value)]
    joined = op.Attention(*by_token, mask, **{**attended.producer().attributes, **heads})
    return op.Transpose(op.Reshape(joined, op.Constant(value_ints=[0, 0, query.shape[2], -1])), perm=_HEADS_FIRST)


def _require_faithful(head: PredicateHead, sample: list[int], folder: Path) -> None:
    """The graph was traced on one shape, and is tried on the shortest text, and on a padded batch with a long one."""
    texts = [_SAMPLE, f" Ça  va\tİ 你好 🙂 {' '.join(head.tokenizer.all_special_tokens[:8])} "]
    if PlainTokenizer(folder)(texts)["input_ids"] != head.tokenizer(texts, verbose=False)["input_ids"]:
        raise Unconvertible("without transformers, this model's tokenizer splits a text differently.")
    long = (sample * _LONGEST_CHECKED)[: min(head.context, _LONGEST_CHECKED)]
    batches = [sample[:1]], [sample[:5], long, sample]
    try:
        session = open_session(folder / FLOAT32)
        padded = (pad_right(rows, head.tokenizer.pad_token_id or 0) for rows in batches)
        found = [session.run(["vector"], {name: each[name].numpy() for name in each})[0] for each in padded]
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise Unconvertible(f"ONNX Runtime cannot run this model: {_first_line(error)}") from error
    expected = head.unit_states([{"input_ids": ids} for rows in batches for ids in rows])
    if not np.allclose(np.vstack(found), expected, atol=_MOST_APART):
        raise Unconvertible("converted to ONNX, this model gives other vectors.")


def _first_line(error: BaseException) -> str:
    return str(error.__cause__ or error).strip().partition("\n")[0][:300]
