"""`metrics`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import (
    add_arrangements,
    add_command,
    add_json_flag,
    output_location,
    require_apart,
    show,
    write_arrangements,
)
from loco_ray.commands.flags import add_items, add_rules, add_unlisted, columns_of, taxonomy_of
from loco_ray.commands.questions import add_questions
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "metrics", "Measure a belief table from any model against rules and facts.", run)
    add_rules(parser, "a table of winners needs none")
    add_questions(parser, "a table of questions, with what a model said in `response`")
    add_items(parser)
    parser.add_argument("--facts", type=location, help="a facts table; the consistency scores need none")
    parser.add_argument("--beliefs", type=location, help="a belief table")
    add_unlisted(parser)
    add_arrangements(parser, ["leaderboard"])
    parser.add_argument("--report", type=output_location, metavar="FILE", help="also write a page of HTML")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.tables import metrics
    from loco_ray.io.files import write_text

    inputs = [options.beliefs, options.questions, options.facts, options.items, *(options.rules or [])]
    require_apart([options.leaderboard, options.report], inputs)
    measured = metrics(
        options.beliefs,
        options.rules,
        options.facts,
        items=options.items,
        questions=options.questions,
        columns=columns_of(options),
        unlisted=options.unlisted,
        taxonomy=taxonomy_of(options),
    )
    write_arrangements(options, measured)
    if options.report:
        write_text(options.report, measured.report((options.beliefs or options.questions).name))
    show(options, measured.as_dict(), measured)
    return 0
