"""Gathers the sections, and fills the template."""

from html import escape
from typing import Any, NamedTuple

from loco_ray.corpus.rulebase import RuleBase
from loco_ray.evaluation.summary import metrics_table
from loco_ray.records import Belief, Facts


class ReportRules(NamedTuple):
    """What a rule base was evaluated on, and each stage's belief table."""

    rule_base: RuleBase
    facts: Facts
    beliefs: dict[str, list[Belief]]


def render_report(results: dict[str, Any], history: list[dict[str, float]], rules: ReportRules | None) -> str:
    return f"<!doctype html><pre>{escape(metrics_table(results['stages'] | results.get('baselines', {})))}</pre>"
