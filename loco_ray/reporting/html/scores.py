"""The tables of metrics, and the few figures that head the page."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from loco_ray.evaluation.metrics import Metrics, rule_rates
from loco_ray.evaluation.rates import value_of
from loco_ray.reporting.html.glossary import (
    FORM_SCORES,
    FORMS,
    NEW_FORM,
    QUESTION_GROUPS,
    QUESTION_TERMS,
    RULE_GROUPS,
    TERMS,
    Term,
    title,
)
from loco_ray.reporting.questions import flat_metrics

_COUNTS = ("abstained", "invalid", "too_long", "too_long_rewrites")


class Cell(NamedTuple):
    text: str
    counts: str
    trend: str
    """Against the base model: "better", "worse" or empty."""


class Row(NamedTuple):
    key: str
    term: Term
    cells: list[Cell]


class Table(NamedTuple):
    stages: list[str]
    baselines: list[str]
    groups: dict[str, list[Row]]


class Card(NamedTuple):
    term: Term
    values: dict[str, float]
    """By stage."""
    baseline: float | None
    """The best of those that need no thought."""


def number(value: float | None) -> str:
    """Only a perfect score reads 1.000, and only nothing reads 0.000."""
    if value is None:
        return "\N{EN DASH}"
    if 0.999 < value < 1:
        return ">0.999"
    return "<0.001" if 0 < value < 0.001 else f"{value:,.3f}"


def rule_table(stages: Mapping[str, Metrics], baselines: Mapping[str, Metrics]) -> Table | None:
    measured = {stage: metrics for stage, metrics in stages.items() if (metrics.keys() - {"accuracy"}) & TERMS.keys()}
    if not measured:
        return None
    names = dict.fromkeys(name for metrics in measured.values() for name in metrics.get("per_rule", {}))
    by_rule = {f"per_rule.{name}": Term(name, "Of its checks, those that are kept") for name in names}
    return _table(_with_rules(measured), _with_rules(baselines), RULE_GROUPS | {"Rule by rule": by_rule})


def _with_rules(columns: Mapping[str, Metrics]) -> dict[str, Metrics]:
    return {name: metrics | rule_rates(metrics, "per_rule.") for name, metrics in columns.items()}


def form_table(stages: Mapping[str, Metrics], part: str = "by_form") -> Table | None:
    """A group of rows for each form, or with the part `by_prompt`, for each prompt format."""
    columns: dict[str, Metrics] = {}
    groups = {}
    for stage, metrics in stages.items():
        for form, measured in metrics.get(part, {}).items():
            columns.setdefault(stage, {}).update({f"{form}.{key}": measured.get(key) for key in FORM_SCORES})
            terms = {f"{form}.{key}": Term(label, "", int(key != "yes_share")) for key, label in FORM_SCORES.items()}
            groups[f"{form}: {FORMS.get(form, NEW_FORM)}" if part == "by_form" else form] = terms
    return _table(columns, {}, groups) if columns else None


def question_tables(stages: Mapping[str, Metrics], baselines: Mapping[str, Metrics]) -> dict[str, Table]:
    """One for each set of problems, by its name; or one with no name, for a job's questions."""
    if any("all_agree" in metrics for metrics in stages.values()):
        return {"": _question_table(stages, baselines)}
    return {name: _question_table(measured, _problem_baselines(measured)) for name, measured in _by_set(stages).items()}


def _question_table(stages: Mapping[str, Metrics], baselines: Mapping[str, Metrics]) -> Table:
    def keys(part: str) -> dict[str, str]:
        return {f"{part}.{key}": key for metrics in stages.values() for key in metrics.get(part, {})}

    labelled = next(iter(stages.values())).get("label_shares", {})
    groups = {
        "Contradiction rate by kind of rewrite": {
            key: Term(title(rule), "", -1) for key, rule in keys("by_rule").items()
        },
        "Which letter does it choose?": {
            key: Term(f"Answers {letter}", "", 0) for key, letter in keys("position_shares").items()
        },
        "How its answers are spread": {
            key: Term(f"Answers “{label}”", f"The label of {labelled.get(label, 0):.0%} of the problems", 0)
            for key, label in keys("predicted_shares").items()
        },
    }
    return _table({stage: flat_metrics(each) for stage, each in stages.items()}, baselines, QUESTION_GROUPS | groups)


def _problem_baselines(stages: Mapping[str, Metrics]) -> dict[str, Metrics]:
    first = next(iter(stages.values()))
    constant = {"accuracy": first["majority_baseline"], "contradiction_rate": 0.0, "control_change_rate": 0.0}
    question_only = first.get("question_only_baseline")
    return {"one_answer": constant} | ({} if question_only is None else {"question_only": {"accuracy": question_only}})


def cards(stages: Mapping[str, Metrics], baselines: Mapping[str, Metrics]) -> Iterator[Card]:
    # Where every predicate is contested, the two F1 scores are one.
    second = "neg" if _defined(stages, "f1_contested") in ({}, _defined(stages, "f1")) else "f1_contested"
    headline = ["f1", second, "rules", "subjects_consistent"]
    if not _defined(stages, "neg"):  # A head, whose job is to label.
        headline = ["f1", "macro_f1", "exact_match", "rules"]
    if _defined(stages, "swap") or _defined(stages, "triples"):
        headline = ["pair_accuracy", "swap", "triples", "rules"]
    terms = TERMS
    if any("all_agree" in metrics for metrics in stages.values()):
        terms, headline = QUESTION_TERMS, ["accuracy", "pooled_accuracy", "all_agree", "agreement"]
    for key in headline:
        if values := _defined(stages, key):
            yield Card(terms[key], values, max(_defined(baselines, key).values(), default=None))
    for name, measured in _by_set(stages).items():
        for key in ("accuracy", "contradiction_rate"):
            if values := _defined(measured, key):
                term = QUESTION_TERMS[key]._replace(label=f"{QUESTION_TERMS[key].label}, {name}")
                yield Card(term, values, _problem_baselines(measured)["one_answer"][key])


def _by_set(stages: Mapping[str, Metrics]) -> dict[str, dict[str, Metrics]]:
    sets: dict[str, dict[str, Metrics]] = {}
    for stage, metrics in stages.items():
        for name, measured in metrics.get("problems", {}).items():
            sets.setdefault(name, {})[stage] = measured
    return sets


def _defined(columns: Mapping[str, Metrics], key: str) -> dict[str, float]:
    return {name: value for name, metrics in columns.items() if (value := value_of(metrics.get(key))) is not None}


def _table(
    stages: Mapping[str, Metrics], baselines: Mapping[str, Metrics], groups: Mapping[str, Mapping[str, Term]]
) -> Table:
    def row(key: str, term: Term) -> Row:
        base = value_of(stages.get("base", {}).get(key))
        cells = [_cell(key, metrics.get(key), term.better, base) for metrics in stages.values()]
        return Row(key, term, cells + [_cell(key, metrics.get(key), 0, None) for metrics in baselines.values()])

    def is_shown(key: str) -> bool:
        values = _defined(stages, key).values()
        return any(values) if key in _COUNTS else bool(values)

    rows = {name: [row(key, term) for key, term in terms.items() if is_shown(key)] for name, terms in groups.items()}
    return Table(list(stages), list(baselines), {name: some for name, some in rows.items() if some})


def _cell(key: str, entry: Any, better: int, base: float | None) -> Cell:
    if (value := value_of(entry)) is None:
        return Cell(number(None), "", "")
    counts = ""
    if isinstance(entry, dict):
        total = entry.get("applicable", entry.get("total"))
        counts = f"{entry['count'] if 'count' in entry else total - entry['violated']:,} of {total:,}"
    text = f"{value:,}" if key in _COUNTS else number(value)
    gain = 0 if base is None or number(base) == number(value) else (value - base) * better
    return Cell(text, counts, "better" if gain > 0 else "worse" if gain < 0 else "")
