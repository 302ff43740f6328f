"""`metrics`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, print_json
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "metrics", "Measure a belief table from any model against rules and facts.", run)
    parser.add_argument("--rules", type=location, required=True, help="a rule base")
    parser.add_argument("--facts", type=location, required=True, help="a facts table")
    parser.add_argument("--beliefs", type=location, required=True, help="a belief table")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.evaluation.beliefs import read_beliefs
    from loco_ray.evaluation.metrics import baseline_metrics, compute_metrics
    from loco_ray.progress import warn
    from loco_ray.reporting.terminal import metrics_table
    from loco_ray.rules.formats.facts import fact_table, read_facts
    from loco_ray.rules.formats.rules import read_rules

    rule_base = read_rules(options.rules)
    facts, beliefs = read_facts(options.facts, rule_base), read_beliefs(options.beliefs, rule_base)
    unanswered = {(fact.subject, fact.predicate) for fact in facts} - {(b.subject, b.predicate) for b in beliefs}
    if unanswered:
        warn(f"{len(unanswered):,} of {len(facts):,} facts have no belief, and are left out.")
    table = fact_table(facts)
    metrics, baselines = compute_metrics(rule_base, table, beliefs), baseline_metrics(rule_base, table, beliefs)
    if options.json:
        print_json(metrics | {"baselines": baselines})
    else:
        print(metrics_table({"beliefs": metrics} | baselines))
    return 0
