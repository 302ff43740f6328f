"""`correct`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import (
    add_arrangements,
    add_command,
    add_json_flag,
    arrangements_of,
    is_same,
    output_location,
    print_json,
    require_apart,
    require_arrangements,
    write_arrangements,
)
from loco_ray.commands.item_flags import add_items, columns_of
from loco_ray.commands.rule_flags import add_rules, taxonomy_of
from loco_ray.correction import CORRECTORS, find_corrector
from loco_ray.io.storage import Location, location
from loco_ray.progress import say


def register(commands: Any) -> None:
    parser = add_command(commands, "correct", "Revise a belief table so that it contradicts less, or not at all.", run)
    parser.add_argument("--beliefs", type=location, required=True, help="a belief table")
    add_rules(parser, "flip and maxsat use only its sentences, and can do without")
    add_items(parser)
    parser.add_argument("--method", choices=list(CORRECTORS), default="exact")
    parser.add_argument(
        "--out", type=output_location, required=True, help="the corrected table: .csv, .tsv, .jsonl, .parquet or .xlsx"
    )
    add_arrangements(parser)
    parser.add_argument(
        "--tune-on",
        type=location,
        nargs=2,
        metavar=("BELIEFS", "FACTS"),
        help="validation data to choose the settings on",
    )
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="key=value",
        help="keys of the config's correction and compiler sections, such as correction.abstain_below=0.9",
    )
    add_json_flag(parser)


def _can_be_replaced(beliefs: Location) -> bool:
    """Whether all that the file holds is written again, just as it was."""
    from loco_ray.evaluation.beliefs import OWN_COLUMNS
    from loco_ray.io.delimited import has_only_named_columns
    from loco_ray.io.tables import NAMED_COLUMNS, WORKBOOKS, read_table

    if (suffix := beliefs.suffix.lower()) in WORKBOOKS:
        return False
    table = read_table(beliefs, lambda keys: "predicate" in keys)
    if "predicate" not in table.columns:
        return False
    if suffix in NAMED_COLUMNS:  # Other columns would come back as text.
        return table.columns.keys() <= OWN_COLUMNS
    return has_only_named_columns(beliefs, len(table.columns))


def run(options: Namespace) -> int:
    from loco_ray.api.results import Beliefs
    from loco_ray.api.tables import as_rule_base, correct_table
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import CorrectCommandConfig
    from loco_ray.evaluation.beliefs import count_abstentions, count_changes, write_beliefs
    from loco_ray.io.tables import require_no_other_spreadsheet

    settings = load_section(CorrectCommandConfig, None, options.overrides, {}).model_dump(
        exclude_unset=True, mode="json"
    )
    replaceable = is_same(options.out, options.beliefs) and _can_be_replaced(options.beliefs)
    require_no_other_spreadsheet(options.out)
    inputs = [*(options.rules or []), *(options.tune_on or []), options.items]
    require_apart([options.out], inputs if replaceable else [*inputs, options.beliefs])
    taxonomy = taxonomy_of(options)
    rule_base = as_rule_base(options.rules, taxonomy) if options.rules else None
    if arranged := arrangements_of(options):
        require_apart([*arranged.values()], [*inputs, options.beliefs, options.out])
        require_arrangements(options, rule_base)
    corrected, rule_base, chosen = correct_table(
        options.beliefs, rule_base, options.items, columns_of(options), options.method, options.tune_on, settings
    )
    if options.tune_on:
        section = f"correction.{options.method}" if find_corrector(options.method).uses_nli else "correction"
        say(f"Tuned: {' '.join(f'{section}.{key}={value}' for key, value in chosen.items())}")
    write_beliefs(options.out, corrected)
    if arranged:
        write_arrangements(options, Beliefs(corrected, rule_base))
    counts = {"beliefs": len(corrected), "changed": count_changes(corrected), "abstained": count_abstentions(corrected)}
    if options.json:
        print_json(counts)
    else:
        print("Changed {changed:,} of {beliefs:,} answers, and abstained from {abstained:,}.".format(**counts))
    return 0
