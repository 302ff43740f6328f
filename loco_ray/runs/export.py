"""Turns a finished run into a Hugging Face or an ONNX model that carries its rules, and that MLflow can load."""

import platform
import random
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from loco_ray.config.migrate import RulesGone
from loco_ray.config.model import ModelConfig
from loco_ray.data.belief_files import read_beliefs
from loco_ray.errors import CheckFailed, InputError
from loco_ray.evaluation.forms import CHAT_QUESTION, held_out_forms
from loco_ray.evaluation.gate import verdict
from loco_ray.inference.confidence import stored_calibration
from loco_ray.inference.negation_weight import store_negation_weight, stored_negation_weight
from loco_ray.io.files import atomic, read_json, require_place, write_json, write_text
from loco_ray.io.storage import Location, location
from loco_ray.io.tables import read_rows
from loco_ray.model.adapters import NOTE, ScorerSpec, require_tuned_head, spec_for
from loco_ray.model.onnx.files import TO_CONVERT, require_installed
from loco_ray.progress import say, warn, warn_of_idle
from loco_ray.records import Belief, Case, Entity, Focus
from loco_ray.reporting.answers_card import answers_card
from loco_ray.reporting.card import model_card
from loco_ray.rules.cases import speaking_of_texts
from loco_ray.rules.groups import EntityId
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.stored import store_rules
from loco_ray.rules.verbalise import topics
from loco_ray.runs.answering import Examination, knows_problems
from loco_ray.runs.runfolder import RunFolder
from loco_ray.runs.tuned import rules_of, tuned_spec

if TYPE_CHECKING:
    from loco_ray.model.merging import Examinee, Probe

_CHECKED = 512
_CHECKED_WITH_TEXTS = 128
_CHECKED_IN_CHAT = 64
_FAIR_IN_CHAT = 0.8
_MOVED_BY_ROUNDING = 0.05
_FURTHEST_BY_ROUNDING = 0.4


def export(
    folder: RunFolder, out: Location, dtype: str, tolerance: float, force: bool, as_onnx: bool = False
) -> dict[str, Any]:
    """The figures of the check. Nothing is written unless it passes."""
    results = _exportable_results(folder, out, force)
    if as_onnx:
        _require_convertible(folder, dtype)
    from loco_ray.model.devices import within_memory

    with within_memory():
        if not folder.beliefs("tuned").exists():
            return _merge_without_rules(folder, results, out, dtype, tolerance)
        return _merge_and_check(folder, results, out, "float32" if as_onnx else dtype, tolerance, as_onnx)


def _require_convertible(folder: RunFolder, dtype: str) -> None:
    if not folder.beliefs("tuned").exists() or tuned_spec(folder.path).model.readout != "head":
        raise InputError(
            f"only a head that labels texts can be exported as ONNX, and {folder.path} holds another kind of model. "
            "Leave out --format, or tune with model.readout=head."
        )
    if dtype == "bfloat16":
        warn_of_idle([dtype], "an ONNX export")
    require_installed(TO_CONVERT)


def _merge_without_rules(
    folder: RunFolder, results: dict[str, Any], out: Location, dtype: str, tolerance: float
) -> dict[str, Any]:
    from loco_ray.model.merging import rounds, save_merged

    examination = Examination(folder)
    spec = examination.spec
    expected = examination.answers(spec, dtype)
    with atomic(out, last=NOTE) as draft:
        say("Merging, and checking the result")
        save_merged(spec, draft, dtype)
        found = examination.answers(ScorerSpec(ModelConfig(name=str(draft)), None, spec.prompt), dtype)
        best = [int(np.argmax(each)) for each in expected]
        ours, theirs = ([each[place] for each, place in zip(side, best, strict=True)] for side in (found, expected))
        check = _compared(ours, theirs, tolerance, rounds(dtype))
        check["answers_changed"] = sum(int(np.argmax(each)) != place for each, place in zip(found, best, strict=True))
        write_text(draft / "README.md", answers_card(results, examination.classifies, check))
        write_json(draft / NOTE, read_json(draft / NOTE) | {"questions": True, "problems": knows_problems(spec)})
    return check


def _merge_and_check(
    folder: RunFolder, results: dict[str, Any], out: Location, dtype: str, tolerance: float, as_onnx: bool
) -> dict[str, Any]:
    from loco_ray.model.merging import Examinee, Probe, rounds, save_merged

    spec, rule_base = tuned_spec(folder.path), None
    require_tuned_head(spec.adapter or location(spec.model.name))
    try:
        rule_base = rules_of(folder.path)
    except RulesGone as error:
        warn(f"the export will not carry its rules: {error}")
    words = topics(rule_base) if rule_base else {}
    texts = _evaluated_texts(folder)
    derived = rule_base.policy if rule_base else ()  # No model is asked a comparison or a decision.
    beliefs = [each for each in read_beliefs(folder.beliefs("tuned"), ours=True) if each.predicate not in derived]
    beliefs = random.Random(0).sample(beliefs, min(_CHECKED_WITH_TEXTS if texts else _CHECKED, len(beliefs)))
    cases = [_as_asked(belief, texts, bool(rule_base and rule_base.relates)) for belief in beliefs]
    probes = [Probe(b.subject, case.text, b.predicate, b.text) for b, case in zip(beliefs, cases, strict=True)]
    say("Scoring with the tuned weights")
    expected = Examinee(spec, words, dtype).probabilities(probes)
    with atomic(out, last=NOTE) as draft:
        say("Merging, and checking the result")
        save_merged(spec, draft, dtype)
        if as_onnx:
            from loco_ray.model.onnx.converting import replace_weights

            replace_weights(draft, words)
        merged = Examinee(spec_for(str(draft), None, None), words, dtype)
        check = _compared(merged.probabilities(probes), expected, tolerance, rounds(dtype))
        if spec.model.readout == "ask":
            written = merged.written(probes, spec.prompt)
            check["written_as_reported"] = sum(a == b.believed for a, b in zip(written, beliefs, strict=True))
            check["written_invalid"] = written.count(None)
        if rule_base and merged.can_chat:
            said = (
                speaking_of_texts(rule_base, [name for _, name in texts], spec.texts.called)
                if spec.texts
                else rule_base
            )
            denials = [said.say(case.arguments, b.predicate, False) for b, case in zip(beliefs, cases, strict=True)]
            check["chat"] = _in_chat(
                merged, probes[:_CHECKED_IN_CHAT], denials[:_CHECKED_IN_CHAT], beliefs[:_CHECKED_IN_CHAT]
            )
        if rule_base:
            _add_what_predicting_needs(draft, rule_base, folder)
        is_encoder_decoder = read_json(draft / "config.json").get("is_encoder_decoder", False)
        decides = bool(rule_base and rule_base.policy.decisions)
        card = model_card(results, spec, probes[0].statement, is_encoder_decoder, check, as_onnx, decides)
        write_text(draft / "README.md", card)
        if knows_problems(spec):
            write_json(draft / NOTE, read_json(draft / NOTE) | {"problems": True})
    if check.get("written_invalid"):
        warn("the model does not always write a label. A higher train.label_weight teaches that.")
    if (chat := check.get("chat")) and min(chat["as_reported"], chat["opposite"]) < _FAIR_IN_CHAT * chat["statements"]:
        warn(
            "in chat, the model does not answer as it was measured. That takes prompts.train=varied, and enough steps."
        )
    return check


def _evaluated_texts(folder: RunFolder) -> dict[EntityId, str]:
    rows = read_rows(folder.texts) if folder.texts.exists() else ()
    return {(row.get("group", ""), row["subject"]): row["text"] for _, row in rows}


def _as_asked(belief: Belief, texts: dict[EntityId, str], relates: bool) -> Case:
    """What the belief is about, with the texts that the model read."""
    group = belief.group
    if not relates:
        return Case.about(belief.subject, text=texts.get((group, belief.subject), ""))
    entities = tuple(Entity(name, texts.get((group, name), ""), group) for name in belief.row.arguments if name)
    return Focus(group, entities, context=texts.get((group, ""), ""))


def _in_chat(model: "Examinee", probes: list["Probe"], denials: list[str], beliefs: list[Belief]) -> dict[str, int]:
    """What the model writes to each statement and to its negation, asked in words that training never sees."""
    prompt = held_out_forms()[CHAT_QUESTION].prompt
    assert prompt
    negated = [probe._replace(statement=denial) for probe, denial in zip(probes, denials, strict=True)]
    affirmed, denied = model.written(probes, prompt), model.written(negated, prompt)
    return {
        "statements": len(probes),
        "as_reported": sum(answer == belief.believed for answer, belief in zip(affirmed, beliefs, strict=True)),
        "opposite": sum({yes, no} == {True, False} for yes, no in zip(affirmed, denied, strict=True)),
        "invalid": affirmed.count(None),
    }


def _exportable_results(folder: RunFolder, out: Location, force: bool) -> dict[str, Any]:
    results = folder.results()
    if "tuned" not in results.get("stages", {}):
        finish = f"Finish it with `loco-ray evaluate CONFIG output_dir={folder.path}`."
        advice = finish if folder.weights() else "Export the folder of a `run`."
        raise InputError(f"{folder.path} holds no tuned model that has been evaluated. {advice}")
    if out.exists():
        raise InputError(f"{out} exists, and is never overwritten. Choose another --out.")
    require_place(out)
    if not force and not results.get("gate", {"passed": True})["passed"]:
        raise CheckFailed(f"{verdict(results['gate'])} --force exports it all the same.")
    return results | {"mlflow_run_id": folder.job()["mlflow_run_id"]}  # It may have been logged later.


def _compared(found: list[float], expected: list[float], tolerance: float, is_rounded: bool) -> dict[str, Any]:
    """Rounding alone moves the few answers that are in doubt a long way, where a wrong merge moves many."""
    gaps = np.abs(np.subtract(found, expected))
    changed = sum((ours > 0.5) != (theirs > 0.5) for ours, theirs in zip(found, expected, strict=True))
    is_far = ~(gaps <= tolerance)
    is_rounding = is_rounded and is_far.mean() <= _MOVED_BY_ROUNDING and gaps.max() <= _FURTHEST_BY_ROUNDING
    if is_far.any() and not is_rounding:
        advice = "Try --dtype float32, or raise" if is_rounded else "To accept that, raise"
        raise CheckFailed(
            f"merging moves {is_far.sum():,} probabilities past the tolerance of {tolerance:g}, by up to "
            f"{gaps.max():.2g}, and changes {changed:,} answers. {advice} --tolerance."
        )
    return {"statements": len(gaps), "largest_gap": float(gaps.max()), "answers_changed": changed}


def _add_what_predicting_needs(export: Path, rule_base: RuleBase, run: RunFolder) -> None:
    store_rules(export, rule_base)
    if calibration := stored_calibration(run.path):
        calibration.store(export)
    store_negation_weight(export, stored_negation_weight(run.path))
    # It lists no requirements, since loco-ray is in no index and one of that name would be a stranger's.
    flavour = {"loader_module": "loco_ray.pyfunc", "python_version": platform.python_version()}
    write_text(export / "MLmodel", yaml.safe_dump({"flavors": {"python_function": flavour}}))
