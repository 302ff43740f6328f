"""Turns a finished run into a plain Hugging Face model. It needs no Ray."""

import random
from typing import Any

from loco_ray.errors import CheckFailed, InputError
from loco_ray.evaluation.beliefs import read_beliefs
from loco_ray.evaluation.gate import verdict
from loco_ray.io.files import atomic, read_json, write_text
from loco_ray.io.storage import Location
from loco_ray.model.adapters import NOTE, spec_for
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.pipeline.tuned import tuned_spec
from loco_ray.progress import say, warn
from loco_ray.reporting.card import model_card
from loco_ray.rules.stored import store_rules, stored_rules

_CHECKED = 512


def export(folder: RunFolder, out: Location, dtype: str, tolerance: float, force: bool) -> dict[str, Any]:
    """Returns the figures of the check. Nothing is written unless it passes."""
    results = folder.results()
    if "tuned" not in results.get("stages", {}):
        raise InputError(f"{folder.path} holds no tuned model that has been evaluated. Export the folder of a `run`.")
    if not folder.beliefs("tuned").exists():
        raise InputError(f"{folder.path} was tuned on problems alone. Only a model tuned on a rule base is exported.")
    if out.exists():
        raise InputError(f"{out} exists, and is never overwritten. Choose another --out.")
    if not force and not results.get("gate", {"passed": True})["passed"]:
        raise CheckFailed(f"{verdict(results['gate'])} --force exports it all the same.")
    results["mlflow_run_id"] = folder.job()["mlflow_run_id"]  # It may have been logged later.
    from loco_ray.model.merging import save_merged, scores_and_written_answers, unmerged_scores

    spec = tuned_spec(folder.path)
    beliefs = read_beliefs(folder.beliefs("tuned"), ours=True)
    beliefs = random.Random(0).sample(beliefs, min(_CHECKED, len(beliefs)))
    statements = [belief.text for belief in beliefs]
    say("Scoring with the tuned weights")
    expected = unmerged_scores(spec, statements)
    with atomic(out, last=NOTE) as draft:
        say("Merging, and checking the result")
        save_merged(spec, draft, dtype)
        found, written = scores_and_written_answers(spec_for(str(draft), None, None), statements)
        check = {
            "statements": len(statements),
            "largest_gap": max(abs(a - b) for a, b in zip(found, expected, strict=True)),
            "answers_changed": sum((a > 0.5) != (b > 0.5) for a, b in zip(found, expected, strict=True)),
            "written_as_reported": sum(a == b.believed for a, b in zip(written, beliefs, strict=True)),
            "written_invalid": written.count(None),
        }
        if not check["largest_gap"] <= tolerance:
            raise CheckFailed(
                f"merging moves a probability by {check['largest_gap']:.2g}, past the tolerance of {tolerance:g}, and "
                f"changes {check['answers_changed']:,} answers. Try --dtype float32, or raise --tolerance."
            )
        if folder.rule_base.exists():
            store_rules(draft, stored_rules(folder.path))
        is_encoder_decoder = read_json(draft / "config.json").get("is_encoder_decoder", False)
        write_text(draft / "README.md", model_card(results, spec, statements[0], is_encoder_decoder, check))
    if check["written_invalid"]:
        warn("the model does not always write a label. A higher train.label_weight teaches that.")
    return check
