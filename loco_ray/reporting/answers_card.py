"""The model card of an export that was tuned on questions or on problems."""

from collections.abc import Mapping
from textwrap import indent
from typing import Any

from loco_ray.reporting.card import check_in_words, provenance
from loco_ray.reporting.questions import question_table
from loco_ray.reporting.terminal import metrics_table

_CARD = """\
---
library_name: transformers
{base_model}tags: [loco-ray, consistency]
---

# A model tuned to keep its answer however it is asked

Made with loco-ray. It can still contradict itself, and it was not tested on any other task.
The base model's licence applies.

{about}

## Asking it

{asking}

## Results

{results}

## Checks on this export

{check}
"""
_QUESTIONS = """\
It loads in transformers as its base model does. For the answer that is pooled over wordings and orders:

    loco-ray predict --questions FILE --model FOLDER --out answers.csv

`loco_ray.json` holds its system prompt, if it was tuned with one."""
_PROBLEMS = """\
For a table with the columns `premises` and `question`:

    loco-ray predict --questions FILE --model FOLDER --out answers.csv

"""
_STATEMENTS = """\
It loads in transformers as its base model does. Put `PREMISES Claim: CLAIM The claim follows.` to it as a statement, in
the prompt format that `loco_ray.json` holds, and the same with `is ruled out`.
Where it accepts neither, the answer is unknown."""
_CLASSIFIER = """\
Load the backbone with `AutoModel`, and give it the premises on one line and the conclusion on the next.
Take the mean of its last states over the tokens. `weight` and `bias` in `head.safetensors` turn that
into logits for true, false and unknown."""
_PROBLEM_KEYS = ("accuracy", "majority_baseline", "contradiction_rate", "control_change_rate")


def answers_card(results: Mapping[str, Any], classifies: bool, check: Mapping[str, Any]) -> str:
    stages = {stage: results["stages"][stage] for stage in ("base", "tuned") if stage in results["stages"]}
    if sets := stages["tuned"].get("problems"):
        columns = {f"{stage}, {name}": stages[stage]["problems"][name] for name in sets for stage in stages}
        asking, table = _PROBLEMS + (_CLASSIFIER if classifies else _STATEMENTS), metrics_table(columns, _PROBLEM_KEYS)
    else:
        asking, table = _QUESTIONS, question_table(stages | results["baselines"])
    return _CARD.format(
        **provenance(results), asking=asking, results=indent(table, "    "), check=check_in_words(check)
    )
