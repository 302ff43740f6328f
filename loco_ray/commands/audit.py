"""`audit`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import (
    add_command,
    add_items,
    add_json_flag,
    add_rules,
    add_unlisted,
    columns_of,
    output_location,
    print_json,
    require_apart,
    taxonomy_of,
)
from loco_ray.io.files import write_text

_SHOWN = 10


def register(commands: Any) -> None:
    parser = add_command(commands, "audit", "Find where a model, as it is, contradicts the rules or itself.", run)
    add_rules(parser, required=True)
    add_items(parser, required=True)
    parser.add_argument("--model", required=True, help="a Hugging Face model's name or folder, or a run folder")
    parser.add_argument("--report", type=output_location, metavar="FILE", help="also write a page of HTML")
    parser.add_argument("--beliefs", type=output_location, metavar="FILE", help="also write the belief table")
    add_unlisted(parser)
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.models import audit

    require_apart([options.report, options.beliefs], [options.items, *options.rules])
    found = audit(
        options.rules,
        options.items,
        options.model,
        columns=columns_of(options),
        unlisted=options.unlisted,
        taxonomy=taxonomy_of(options),
    )
    if options.beliefs:
        found.beliefs.save(options.beliefs)
    if options.report:
        write_text(options.report, found.report())
    if options.json:
        print_json(found.metrics.as_dict())
        return 0
    print(f"{found.metrics}\n\nContradictions: {len(found.contradictions):,}")
    for contradiction in found.contradictions[:: max(1, len(found.contradictions) // _SHOWN)][:_SHOWN]:
        print(f"  {contradiction['excerpt'] or contradiction['subject']}: {contradiction['contradiction']}")
    return 0
