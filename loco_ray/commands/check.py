"""`check`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, output_location, print_json, require_apart
from loco_ray.commands.flags import add_items, add_rules, columns_of, taxonomy_of
from loco_ray.errors import InputError
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "check", "Check a rule base and its facts against each other.", run)
    add_rules(parser, required=True)
    add_items(parser)
    parser.add_argument("--facts", type=location, help="a facts table")
    parser.add_argument("--sentences", action="store_true", help="show what a model is asked for each predicate")
    parser.add_argument(
        "--model", help="an encoder's name or folder, with which to find labels that are probably wrong"
    )
    parser.add_argument("--out", type=output_location, help="with --model: the labelled items, most doubtful first")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.tables import check
    from loco_ray.io.tables import require_writable, write_rows
    from loco_ray.progress import say, warn

    if bool(options.model) != bool(options.out):
        raise InputError("--model and --out go together.")
    if options.out:
        require_apart([options.out], [options.items, options.facts, location(options.model), *options.rules])
        require_writable(options.out)
    reading: dict[str, Any] = {"columns": columns_of(options), "taxonomy": taxonomy_of(options)}
    findings = check(options.rules, options.facts, items=options.items, model=options.model, **reading)
    if options.out:
        write_rows(options.out, findings.doubtful.columns, findings.doubtful)
        say(f"The labelled items are in {options.out}, most doubtful first.")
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
