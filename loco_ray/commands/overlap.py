"""`overlap`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, output_location, require_apart, show
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "overlap", "Measure how near one set of statements lies to another.", run)
    parser.add_argument("files", type=location, nargs=2, metavar="FILE", help="a statement on each line")
    parser.add_argument(
        "--rules", type=location, nargs=2, metavar="RULES", help="the files are facts, of these rule bases"
    )
    parser.add_argument("--subjects", action="store_true", help="with --rules: compare the subjects' names alone")
    parser.add_argument("--model", required=True, help="a Hugging Face model's name or folder")
    parser.add_argument("--out", type=output_location, required=True, help="a folder for overlap.csv and overlap.png")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.papers.overlap import read_statements, write_overlap

    rules = options.rules or [None, None]
    table, picture = options.out / "overlap.csv", options.out / "overlap.png"
    require_apart([table, picture], [*options.files, *rules])
    first, second = (read_statements(*pair, options.subjects) for pair in zip(options.files, rules, strict=True))
    shares = write_overlap(options.model, first, second, table, picture)
    lines = [f"Of {len(first):,} statements, those with one of the other {len(second):,} at a cosine above"]
    lines += [f"  {line['threshold']:.2f}  {line['share']:7.1%}" for line in shares]
    show(options, {"statements": [len(first), len(second)], "shares": shares}, "\n".join(lines))
    return 0
