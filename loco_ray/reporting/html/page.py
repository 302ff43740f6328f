"""Gathers the sections, and fills the template."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from loco_ray.evaluation.across_forms import made_worse, worst_form_in_words
from loco_ray.evaluation.collapse import ignores_subject, one_answer
from loco_ray.evaluation.violations import excerpt
from loco_ray.records import Belief, Facts
from loco_ray.reporting.html import contradictions, scores
from loco_ray.reporting.html.calibration import calibration
from loco_ray.reporting.html.changes import Stage, changes
from loco_ray.reporting.html.curves import loss_curves
from loco_ray.reporting.html.glossary import metric_label, title
from loco_ray.reporting.html.mistakes import mistakes
from loco_ray.reporting.terminal import busiest
from loco_ray.rules.rulebase import RuleBase

_PACKAGE = "loco_ray.reporting.html"


class ReportRules(NamedTuple):
    """What a rule base was evaluated on, and each stage's belief table."""

    rule_base: RuleBase
    facts: Facts
    beliefs: Mapping[str, Sequence[Belief]]
    texts: Mapping[str, str] = {}
    """The document of each subject that has one."""


def render_report(results: dict[str, Any], history: list[dict[str, float]], rules: ReportRules | None) -> str:
    """`results` and `history` are as in a run folder. `rules` is None for a job on questions or problems alone."""
    environment = Environment(
        loader=PackageLoader(_PACKAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": scores.number, "count": "{:,}".format, "named": title, "busiest": busiest}
    texts = rules.texts if rules else {}
    environment.filters |= {"metric_label": metric_label, "excerpt": lambda subject: excerpt(texts.get(subject, ""))}
    style, script = ((files(_PACKAGE) / "templates" / name).read_text("utf-8") for name in ("style.css", "filter.js"))
    stages, baselines = results["stages"], results.get("baselines", {})
    return environment.get_template("page.html").render(
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        results=results,
        warnings=list(_warnings(stages)),
        made_worse=list(made_worse(stages)),
        worst_form=worst_form_in_words(results.get("gate", {})),
        form_table=scores.form_table(stages),
        prompt_table=scores.form_table(stages, "by_prompt"),
        cards=list(scores.cards(stages, baselines)),
        rule_table=scores.rule_table(stages, baselines),
        question_tables=scores.question_tables(stages, baselines),
        curves=loss_curves(history),
        rules=_rule_sections(rules, stages) if rules and rules.beliefs else None,
    )


def _warnings(stages: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for stage, metrics in stages.items():
        for what in list(one_answer(metrics)) or ignores_subject(metrics):
            yield stage, what


def _rule_sections(rules: ReportRules, metrics: dict[str, Any]) -> dict[str, Any]:
    rule_base, facts, beliefs, _ = rules
    stages = {name: Stage.of(rule_base, facts, table) for name, table in beliefs.items()}
    violations = {name: stage.violations for name, stage in stages.items()}
    calibrations = {name: calibration(stage.beliefs, stage.answers.truth) for name, stage in stages.items()}
    # The model that would be shipped, before any correction.
    focus = "tuned" if "tuned" in beliefs else next(iter(beliefs))
    order = [focus, *beliefs]
    # The answers that a user would get.
    last = "corrected" if "corrected" in beliefs else focus

    def changed(before: str, after: str) -> Any:
        return changes(rule_base, stages[before], stages[after]) if {before, after} <= stages.keys() else None

    return {
        "focus": focus,
        "totals": {stage: len(found) for stage, found in violations.items()},
        "mistakes": mistakes(last, metrics[last], stages[last].answers),
        "training": changed("base", "tuned"),
        "correction": changed(focus, "corrected"),
        "calibration": {stage: found for stage, found in calibrations.items() if found},
        "top_rules": contradictions.top_rules(violations, order),
        "top_subjects": contradictions.top_subjects(violations, order),
        "listed": list(contradictions.listed(rule_base, violations)),
        "most_of_a_kind": contradictions.MOST_OF_A_KIND,
    }
