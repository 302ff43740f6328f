"""`check`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, print_json
from loco_ray.commands.item_flags import add_items, columns_of
from loco_ray.commands.rule_flags import add_rules, taxonomy_of
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "check", "Check a rule base and its facts against each other. No model.", run)
    add_rules(parser, required=True)
    add_items(parser)
    parser.add_argument("--facts", type=location, help="a facts table")
    parser.add_argument("--sentences", action="store_true", help="show what a model is asked for each predicate")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.tables import check
    from loco_ray.progress import warn

    findings = check(
        options.rules, options.facts, items=options.items, columns=columns_of(options), taxonomy=taxonomy_of(options)
    )
    shown = findings.rule_base.predicates if options.sentences else {}
    if options.json:
        sentences = {"sentences": {name: each.as_dict() for name, each in shown.items()}} if options.sentences else {}
        print_json(findings.as_dict() | sentences)
    else:
        for name, predicate in shown.items():
            for text, negated in predicate.wordings:
                print(f"{name}: {text} | {negated}")
        for name in findings.impossible:
            warn(f"the rules never let {name!r} be true.")
        print(findings)
    return 0 if findings.is_sound else 1
