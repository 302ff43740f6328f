"""`check`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, print_json
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "check", "Check a rule base and its facts against each other. No model.", run)
    parser.add_argument("--rules", type=location, required=True, help="a rule base")
    parser.add_argument("--facts", type=location, help="a facts table")
    parser.add_argument("--sentences", action="store_true", help="show what a model is asked for each predicate")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.rules.check import check
    from loco_ray.rules.formats.facts import read_facts
    from loco_ray.rules.formats.rules import read_rules

    rule_base = read_rules(options.rules)
    findings = check(rule_base, read_facts(options.facts, rule_base) if options.facts else [])
    shown = rule_base.predicates if options.sentences else {}
    if options.json:
        conflicts = [
            {
                "subject": conflict.subject,
                "rules": [rule.name for rule in conflict.rules],
                "facts": [
                    {
                        "predicate": fact.predicate,
                        "value": fact.value,
                        "text": rule_base.say(fact.subject, fact.predicate, fact.value),
                        "line": fact.line,
                    }
                    for fact in conflict.facts
                ],
            }
            for conflict in findings.conflicts
        ]
        sentences = {"sentences": {name: each._asdict() for name, each in shown.items()}} if options.sentences else {}
        print_json(findings.counts | {"impossible": findings.impossible, "conflicts": conflicts} | sentences)
    else:
        for name, predicate in shown.items():
            print(f"{name}: {predicate.text} | {predicate.negated}")
        print("\n".join(f"{name.replace('_', ' '):15}{count:>10,}" for name, count in findings.counts.items()))
        for name in findings.impossible:
            print(f"warning: the rules never let {name!r} be true.")
        print("\n".join(f"conflict: {each.explain(rule_base)}" for each in findings.conflicts) or "No conflicts.")
    return 1 if findings.conflicts else 0
