"""Notices a model that is consistent only because it gives one answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from loco_ray.data.tables import ABSTAINED, Beliefs
from loco_ray.evaluation.metrics import Metrics
from loco_ray.evaluation.rates import Rate, value_of
from loco_ray.records import Belief

_NEARLY_ALL = 0.9
LEAST_VARIED = 0.1
"""The share of predicates with varied answers at which a model is taken to ignore the subject."""
_FEWEST_SUBJECTS = 5
"""Fewer may well be alike."""
_CONSTANT_ANSWERS = {
    "always_no": "saying “no” to everything",
    "always_yes": "saying “yes” to everything",
    "ignore_subject": "giving every subject the same answers",
}


def constant_answer_warnings(
    metrics: Metrics, baselines: Mapping[str, Metrics], beliefs: Sequence[Belief]
) -> list[str]:
    """Whole sentences, for a model that gives a constant answer or loses to one. They need no facts."""
    by_subject = ignores_subject(metrics) if metrics.get("per_predicate") else _treats_subjects_alike(beliefs)
    habits = list(one_answer(metrics)) or list(by_subject)
    warnings = [f"The model {habit}. A constant answer can keep rules while knowing nothing." for habit in habits]
    for key in ("f1", "rules"):
        own = value_of(metrics.get(key))
        scores = {name: value_of(baselines.get(name, {}).get(key)) or 0.0 for name in _CONSTANT_ANSWERS}
        best = max(scores, key=scores.__getitem__)
        if own is not None and scores[best] > own and (key == "f1" or not _knows_more(metrics, baselines[best])):
            warnings.append(
                f"A constant answer wins on `{key}`: {_CONSTANT_ANSWERS[best]} scores {scores[best]:.4f}, "
                f"and the model {own:.4f}."
            )
    return warnings


def _knows_more(metrics: Metrics, baseline: Metrics) -> bool:
    """Whether the model beats the baseline on F1, or with no facts, tells a sentence from its negation.

    Saying no keeps every implication, so a good model too is a little behind it on the rules.
    """
    if (f1 := value_of(metrics.get("f1"))) is not None:
        return f1 > (value_of(baseline.get("f1")) or 0)
    return (value_of(metrics.get("neg")) or 0) >= _NEARLY_ALL


def one_answer(metrics: Metrics) -> Iterator[str]:
    """What a stage does that makes its consistency empty, as the end of a sentence about it."""
    counts = metrics.get("f1_counts", {}).get("f1", {})
    total = sum(counts.values())
    for word, right, wrong, missed in (("yes", "tp", "fp", "fn"), ("no", "tn", "fn", "fp")) if total else ():
        given, deserved = (counts[right] + counts[wrong]) / total, (counts[right] + counts[missed]) / total
        # Where the facts are lopsided too, so are the right answers.
        if given >= _NEARLY_ALL and 1 - given < (1 - deserved) / 2:
            yield f"answers “{word}” to {given:.0%} of the statements, where that is right for {deserved:.0%}"
    if not total:
        yield from _one_answer_without_facts(metrics)
    for name, measured in metrics.get("problems", {}).items():
        if measured["collapsed"]:
            label, share = max(measured["predicted_shares"].items(), key=lambda entry: entry[1])
            right_for = measured["label_shares"].get(label, 0)
            yield f"answers “{label}” to {share:.0%} of the problems in {name}, where that is right for {right_for:.0%}"


def _one_answer_without_facts(metrics: Metrics) -> Iterator[str]:
    """As `one_answer`, for a stage with no facts.

    Nearly all of a large taxonomy is rightly “no”, so it is the same answer to the negations that tells.
    """
    yes_share = metrics.get("yes_share")
    opposed = value_of(metrics.get("neg"))
    if yes_share is None:
        return
    for word, share in (("yes", yes_share), ("no", 1 - yes_share)):
        if opposed is None and share == 1 and metrics["statements"] >= _FEWEST_SUBJECTS:
            yield f"answers “{word}” to every statement"
        elif opposed is not None and share >= _NEARLY_ALL and opposed < 0.5:
            yield (
                f"answers “{word}” to {share:.0%} of the statements, and gives {1 - opposed:.0%} of them the same "
                "answer as their negation"
            )


def _treats_subjects_alike(beliefs: Sequence[Belief]) -> Iterator[str]:
    """The end of a sentence, if nearly all subjects get the same answers. It needs no facts."""
    table = Beliefs.of(beliefs)
    keys = table.keys
    plain = (table.answer != ABSTAINED) & ~keys.for_every_subject & ~keys.object.apply(bool) & ~keys.group.apply(bool)
    # A random number for each predicate adds up to a mark of what a subject accepts.
    marks = np.random.default_rng(0).integers(1, 2**36, len(keys.predicate.values))[keys.predicate.codes]
    subject = keys.subject.codes[plain]
    accepted = np.bincount(subject, (marks * table.believed)[plain])[np.bincount(subject) > 0]
    alike = np.unique(accepted, return_counts=True)[1].max(initial=0)
    if alike >= max(_FEWEST_SUBJECTS, _NEARLY_ALL * len(accepted)):
        yield f"gives {alike:,} of the {len(accepted):,} subjects exactly the same answers"


def varied_answers(metrics: Metrics) -> Rate:
    """The share of predicates whose answers differ between subjects, among those whose facts differ."""
    return Rate.of(
        bool(counts["tp"] + counts["fp"] and counts["tn"] + counts["fn"])
        for counts in metrics.get("per_predicate", {}).values()
        if counts["tp"] + counts["fn"] and counts["tn"] + counts["fp"]
    )


def ignores_subject(metrics: Metrics) -> Iterator[str]:
    """The end of a sentence about a stage, if it gives each predicate one answer whoever is asked about."""
    varied = varied_answers(metrics)
    if varied.total and varied.count / varied.total <= LEAST_VARIED:
        yield (
            f"gives every subject the same answer on {varied.total - varied.count:,} of the {varied.total:,} "
            "predicates where subjects differ"
        )


def varied_beliefs(beliefs: Iterable[Belief]) -> Rate:
    """The share of predicates whose answers differ between subjects. It needs no facts."""
    answers: dict[str, list[bool]] = {}
    for belief in beliefs:
        answers.setdefault(belief.predicate, []).append(belief.believed)
    return Rate.of(len(set(given)) > 1 for given in answers.values() if len(given) > 1)
