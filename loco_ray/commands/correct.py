"""`correct`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import (
    add_arrangements,
    add_command,
    add_json_flag,
    add_known_facts,
    arrangements_of,
    is_same,
    output_location,
    require_apart,
    require_arrangements,
    show,
    write_arrangements,
)
from loco_ray.commands.flags import add_items, add_rules, columns_of, taxonomy_of
from loco_ray.errors import located
from loco_ray.inference import CORRECTORS, find_corrector
from loco_ray.io.storage import Location, location
from loco_ray.progress import say

_TYPED_BY_US = {"group", "subject", "predicate", "object", "p", "p_negated", "text", "answer", "posterior", "reason"}


def register(commands: Any) -> None:
    parser = add_command(commands, "correct", "Revise a belief table so that it contradicts less, or not at all.", run)
    parser.add_argument("--beliefs", type=location, required=True, help="a belief table")
    add_rules(parser, "a table of winners needs none, nor do flip and maxsat")
    add_known_facts(parser)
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


def _require_replaceable(beliefs: Location) -> None:
    """Refuses to write over a table unless all that its file holds would be written again."""
    from loco_ray.io.delimited import has_only_named_columns
    from loco_ray.io.tables import NAMED_COLUMNS, WORKBOOKS, read_table

    table, suffix = read_table(beliefs, lambda keys: "predicate" in keys), beliefs.suffix.lower()
    if suffix in WORKBOOKS:
        cause = "a workbook would lose its formats and its other sheets"
    elif "predicate" not in table.columns:
        cause = "it has no 'predicate' column, as a wide table has none, and would come back in another shape"
    elif suffix in NAMED_COLUMNS and not table.columns.keys() <= _TYPED_BY_US:
        cause = "the types of its other columns could change"
    elif suffix not in NAMED_COLUMNS and not has_only_named_columns(beliefs, len(table.columns)):
        cause = "the title above its header, or a column with no name, would be lost"
    else:
        return
    raise located(
        beliefs, None, f"this command reads or writes that file already, and {cause}. Name another for --out."
    )


def run(options: Namespace) -> int:
    from loco_ray.api.inputs import as_rule_base
    from loco_ray.api.tables import correct
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import CorrectCommandConfig
    from loco_ray.io.tables import require_no_other_spreadsheet
    from loco_ray.rules.built_in import JUDGING

    settings = load_section(CorrectCommandConfig, None, options.overrides, {}).model_dump(
        exclude_unset=True, mode="json"
    )
    require_no_other_spreadsheet(options.out)
    if is_same(options.out, options.beliefs):
        _require_replaceable(options.beliefs)
    inputs = [*(options.rules or []), *(options.tune_on or []), options.items, options.facts]
    require_apart([options.out], inputs)
    taxonomy = taxonomy_of(options)
    rule_base = as_rule_base(options.rules, taxonomy) if options.rules else None
    if arranged := arrangements_of(options):
        require_apart([*arranged.values()], [*inputs, options.beliefs, options.out])
        require_arrangements(options, rule_base or JUDGING)
    tables = {"facts": options.facts, "items": options.items, "tune_on": options.tune_on}
    corrected = correct(
        options.beliefs, rule_base, columns=columns_of(options), method=options.method, **tables, **settings
    )
    if options.tune_on:
        section = f"correction.{options.method}" if find_corrector(options.method).uses_nli else "correction"
        say(f"Tuned: {' '.join(f'{section}.{key}={value}' for key, value in corrected.settings.items())}")
    corrected.save(options.out)
    write_arrangements(options, corrected)
    counts = {"beliefs": len(corrected), "changed": corrected.changed, "abstained": corrected.abstained}
    show(
        options,
        counts,
        "Changed {changed:,} of {beliefs:,} answers, and abstained from {abstained:,}.".format(**counts),
    )
    return 0
