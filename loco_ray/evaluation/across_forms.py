"""Asks a sample again in each held-out form, and measures how the answers hold up."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import Any

from loco_ray.evaluation.collapse import one_answer
from loco_ray.evaluation.forms import Form
from loco_ray.evaluation.metrics import Metrics, compute_metrics, metric_value
from loco_ray.evaluation.rates import Rate
from loco_ray.model.prompts import under_system
from loco_ray.records import Belief, Facts
from loco_ray.scorers.ask import AskingScorer, label_metrics
from loco_ray.scorers.scored import Request, Scored, as_beliefs

OWN = "own"
"""The job's own prompt and sentences, on the same sample."""
FORM_KEYS = ("worst_f1", "worst_neg", "form_agreement")

_FEWEST_PER_CASE = 8
_CLEARLY_WORSE = 0.05
_LEFT_OUT = ("per_predicate", "per_rule")


def ask_across_forms(
    scorer: AskingScorer, scores: Sequence[Scored], forms: Mapping[str, Form], size: int
) -> dict[str, list[Scored]]:
    """By form, the scores of one seeded sample of what `scores` holds."""
    sample = _whole_pairs if any(len(scored.case.entities) > 1 for scored in scores) else _sample
    own = sample(scores, size, random.Random(scorer.seed))
    requests = [Request(scored.case, scored.predicates) for scored in own]
    asked = {OWN: own}
    for name, form in forms.items():
        rule_base = scorer.rule_base.phrased(form.phrasing)
        title = scorer.title and f"{scorer.title} ({name})"
        prompt = under_system(form.prompt or scorer.prompt, scorer.prompt.system)
        asked[name] = replace(scorer, rule_base=rule_base, prompt=prompt, title=title).score(requests)
    return asked


def form_metrics(scorer: AskingScorer, facts: Facts, asked: Mapping[str, Sequence[Scored]]) -> Metrics:
    beliefs = {name: as_beliefs(scorer.rule_base, scores) for name, scores in asked.items()}
    by_form = {}
    for name, table in beliefs.items():
        metrics = compute_metrics(scorer.rule_base, facts, table) | label_metrics(asked[name], scorer.settings)
        by_form[name] = {key: value for key, value in metrics.items() if key not in _LEFT_OUT}
        by_form[name]["agreement"] = _agreement([beliefs[OWN], table])
    return {
        "by_form": by_form,
        "worst_form": min(by_form, key=lambda name: _lowest([by_form[name]], "f1", "neg") or 0),
        "worst_f1": _lowest(list(by_form.values()), "f1"),
        "worst_neg": _lowest(list(by_form.values()), "neg"),
        "form_agreement": _agreement(list(beliefs.values())),
    }


def worst_form_in_words(metrics: Mapping[str, Any]) -> str:
    """Empty where no held-out form was asked."""
    if "worst_form" not in metrics:
        return ""
    figures = [f"{key} is {value:.4f}" for key in FORM_KEYS if (value := metric_value(metrics, key)) is not None]
    return f"Over all forms, {', '.join(figures)}. The lowest score is in the form {metrics['worst_form']}."


def made_worse(stages: Mapping[str, Metrics]) -> Iterator[str]:
    """A sentence for each way in which the tuned model falls behind the base model outside its own prompt."""
    base, tuned = stages.get("base", {}), stages.get("tuned", {})
    for name, after in tuned.get("by_form", {}).items():
        if name == OWN or not (before := base.get("by_form", {}).get(name)):
            continue
        falls = [fall for key in ("f1", "neg") if (fall := _fall(key, before, after))]
        if not any(one_answer(before)):
            falls += [f"it now {habit}" for habit in one_answer(after)]
        if falls:
            yield f"Tuning made the model worse when asked as {name}: {', and '.join(falls)}."
    if fall := _fall("unrelated", base, tuned):
        yield f"Tuning made the model worse at chat questions on other matters: {fall}."


def _fall(key: str, before: Metrics, after: Metrics) -> str | None:
    old, new = metric_value(before, key), metric_value(after, key)
    if old is None or new is None or old - new <= _CLEARLY_WORSE:
        return None
    return f"{key} fell from {old:.2f} to {new:.2f}"


def _sample(scores: Sequence[Scored], size: int, rng: random.Random) -> list[Scored]:
    """Spread over many cases, with enough of each for its rules to apply. A true fact comes first, then other facts."""
    cases = rng.sample(scores, min(len(scores), ceil(size / _FEWEST_PER_CASE)))
    sample = []
    for scored in cases:
        places = rng.sample(range(len(scored.predicates)), len(scored.predicates))
        places.sort(key=lambda place: scored.predicates[place] not in scored.case.facts)
        # In a large taxonomy nearly every fact is false, and F1 needs some that are true.
        true = next((place for place in places if scored.case.facts.get(scored.predicates[place])), None)
        places.sort(key=lambda place: place != true)
        sample.append(scored.only(sorted(places[: ceil(size / len(cases))])))
    return sample


def _whole_pairs(scores: Sequence[Scored], size: int, rng: random.Random) -> list[Scored]:
    """Each pair both ways round, so that a swap shows."""
    by_pair: dict[tuple[str, ...], list[Scored]] = {}
    for scored in scores:
        by_pair.setdefault(scored.case.row("").pair, []).append(scored)
    sample: list[Scored] = []
    for own in rng.sample(list(by_pair.values()), len(by_pair)):
        if size <= 0:
            break
        sample += own
        size -= sum(len(scored.predicates) for scored in own)
    return sample


def _lowest(forms: Sequence[Metrics], *keys: str) -> float | None:
    values = [metric_value(metrics, key) for metrics in forms for key in keys]
    return min((value for value in values if value is not None), default=None)


def _agreement(tables: Sequence[Sequence[Belief]]) -> Metrics:
    """The share of statements that get one answer in all of the tables."""
    return Rate.of(len({belief.believed for belief in row}) == 1 for row in zip(*tables, strict=True)).as_share()
