"""The model card of an export."""

import json
from collections.abc import Mapping
from typing import Any

from loco_ray.english.questions import question
from loco_ray.evaluation.across_forms import FORM_KEYS
from loco_ray.evaluation.gate import verdict
from loco_ray.evaluation.metrics import SCORE_KEYS
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.pooling_recipe import find_recipe
from loco_ray.model.prompts import BUILT_IN, document_context, render
from loco_ray.records import Entity, Focus
from loco_ray.reporting.terminal import forms_table, metrics_table

_CARD = """\
---
library_name: {library}
{base_model}tags: [loco-ray, logical-consistency]
---

# A model tuned for consistency with a rule base

Made with loco-ray. It was taught to {task}, and to agree with the rules in doing so.
It can still contradict them, and it was not tested on any other task. The base model's licence applies.

{about}

## Labelling items

With loco-ray, the labels are corrected so that they obey the rules in `rule-base.json`.

```python
import loco_ray

for prediction in loco_ray.load(".").predict({items!r}):  # This folder.
    print({shown})
```

{asking}

## Results

{results}

## Checks on this export

{check}
"""
_ASKING = """\
## Asking it

```python
from transformers import {model_class}, AutoTokenizer

folder = "."  # This folder.
model, tokenizer = {model_class}.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
template = {template!r}
prompt = template.replace({slot!r}, {example!r})
inputs = {inputs}
written = model.generate(**inputs, max_new_tokens=4, do_sample=False)
print(tokenizer.decode(written[0{after_prompt}], skip_special_tokens=True))
# It starts with {positive!r} or {negative!r}.
```

`loco_ray.json` holds the format, so `loco-ray score --model FOLDER` needs no `--prompt`."""
_CHATTING = """

## Asking it in chat

The checks below say how far its answers hold in chat.

```python
prompt = {message!r}
inputs = {inputs}
written = model.generate(**inputs, max_new_tokens=16, do_sample=False)
print(tokenizer.decode(written[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
```"""
_HEAD = """\
## Without loco-ray

Load the backbone with `AutoModel`, and pool its last states as `pooling` in the metadata of `predicates.safetensors`
says, in sentence-transformers' terms. Any dense layers are the tensors `pooling.layers.N`. Scale that to length 1,
and subtract `centre`. A predicate's log-odds are then 20 times the cosine with its row of `vectors`, plus its `bias`.
These three are in `predicates.safetensors`, whose metadata lists the predicates in order."""
_ONNX = """\
## Without loco-ray

`model.onnx` and the faster `model.int8.onnx` take `input_ids` and `attention_mask`, in int64 and padded on the right.
They give each text's `log_odds`, before the rules and the calibration, and its `vector`, of length 1.
`onnx.json` has the most tokens that they read.

```python
import json
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or ONNX Runtime reports to its makers.
import onnxruntime
from tokenizers import Tokenizer

session = onnxruntime.InferenceSession("model.onnx")
predicates = json.loads(session.get_modelmeta().custom_metadata_map["predicates"])
text = "Your text."
tokens = Tokenizer.from_file("tokenizer.json").encode({reading})
log_odds, vector = session.run(None, {{"input_ids": [tokens.ids], "attention_mask": [tokens.attention_mask]}})
print(dict(zip(predicates, log_odds[0].tolist())))
```"""
_RAW_INPUTS = 'tokenizer(prompt.rstrip(" "), return_tensors="pt", return_token_type_ids=False)'
_CHAT_INPUTS = """tokenizer.apply_chat_template(
    [{"role": "user", "content": prompt}], add_generation_prompt=True, enable_thinking=False, return_tensors="pt"
)"""


def model_card(
    results: Mapping[str, Any],
    spec: ScorerSpec,
    example: str,
    is_encoder_decoder: bool,
    check: Mapping[str, Any],
    is_onnx: bool = False,
    decides: bool = False,
) -> str:
    stages = {stage: results["stages"][stage] for stage in ("base", "tuned") if stage in results["stages"]}
    table = metrics_table(stages | results.get("baselines", {}), (*SCORE_KEYS, *FORM_KEYS, "unrelated", "perplexity"))
    evaluated = results.get("evaluated")
    unit = evaluated and evaluated.get("unit")  # Only relations have one.
    items, document = _example_items(bool(spec.texts), relates=bool(unit))
    parts = []
    if evaluated:
        counted = f"{evaluated['subjects']} {unit or 'subject'}s"
        parts.append(f"On the {evaluated['split']} split, {counted}, before any correction:")
    parts += [_as_code(each) for each in (table, forms_table(stages)) if each]
    if "gate" in results:
        parts.append(verdict(results["gate"]))
    asking = _HEAD if spec.model.readout == "head" else _how_to_ask(spec, document, example, is_encoder_decoder)
    if "chat" in check:
        message = document_context(document) + render(BUILT_IN["chat"], example)
        asking += _CHATTING.format(message=message, inputs=_CHAT_INPUTS)
    return _CARD.format(
        **provenance(results),
        task="label items" if spec.model.readout == "head" else "judge statements in the prompt format below",
        items=items,
        shown="prediction" if decides else "prediction.labels, prediction.confidence",
        library="onnx" if is_onnx else "transformers",
        asking=_ONNX.format(reading=_as_read(spec)) if is_onnx else asking,
        results="\n\n".join(parts),
        check=check_in_words(check),
    )


def provenance(results: Mapping[str, Any]) -> dict[str, str]:
    """A card's line of metadata on the base model, and its list of what the model was made from."""
    name = results["model"]["name"]
    about = {"base model": name, "revision": results["model"]["revision"], "MLflow run": results["mlflow_run_id"]}
    about |= {f"sha256 of {key}": digest for key, digest in results["data"].items()}
    return {
        "base_model": "" if name.startswith("/") or "://" in name else f"base_model: {json.dumps(name)}\n",
        "about": _as_code("\n".join(f"{key}: {value}" for key, value in about.items())),
    }


def check_in_words(check: Mapping[str, Any]) -> str:
    words = (
        f"On {check['statements']:,} of the evaluated statements, its probabilities are within "
        f"{check['largest_gap']:.2g} of the tuned weights', and {check['answers_changed']:,} answers differ."
    )
    if "written_invalid" in check:
        words += (
            f"\nGenerating greedily, it writes the reported answer to {check['written_as_reported']:,} of them, "
            f"and neither label to {check['written_invalid']:,}."
        )
    if chat := check.get("chat"):
        words += (
            f"\nAsked {chat['statements']:,} of them in chat, in words that it was not tuned on, it writes the "
            f"reported answer to {chat['as_reported']:,}, and neither yes nor no to {chat['invalid']:,}. "
            f"It writes the opposite answer to the negation of {chat['opposite']:,}."
        )
    return words


def _example_items(has_texts: bool, relates: bool) -> tuple[list[str], str]:
    """What `predict` takes, and what the model then reads ahead of the prompt."""
    if not has_texts:
        return ["a name", "another name"] if relates else ["a name"], ""
    if not relates:
        return ["Your text."], "Your text."
    texts = ["One text.", "Another text."]
    return texts, Focus("", tuple(Entity("", text) for text in texts)).text


def _as_read(spec: ScorerSpec) -> str:
    """Code for what the encoder reads of a `text`."""
    recipe = find_recipe(spec.model, spec.adapter)
    joined = f"({recipe.prompt!r} + text)" if recipe.prompt else "text"
    return f"{joined}.lower()" if recipe.lower_case else joined


def _how_to_ask(spec: ScorerSpec, document: str, example: str, is_encoder_decoder: bool) -> str:
    prompt = spec.prompt
    return _ASKING.format(
        model_class="AutoModelForSeq2SeqLM" if is_encoder_decoder else "AutoModelForCausalLM",
        template=document_context(document) + prompt.template,
        slot="{statement}" if "{statement}" in prompt.template else "{question}",
        example=example if "{statement}" in prompt.template else question(example),
        inputs=_CHAT_INPUTS if prompt.chat else _RAW_INPUTS,
        after_prompt="" if is_encoder_decoder else ', inputs["input_ids"].shape[1] :',
        positive=prompt.positive.strip(),
        negative=prompt.negative.strip(),
    )


def _as_code(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())
