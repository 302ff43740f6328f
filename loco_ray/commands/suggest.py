"""`suggest`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_dtype, output_location, require_apart
from loco_ray.commands.flags import add_columns, add_rules, columns_of, taxonomy_of
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "suggest", "Choose the items that are most worth labelling next.", run)
    parser.add_argument("items", type=location, help="a table of items, with the labels that they have so far")
    parser.add_argument("--run", dest="folder", type=location, metavar="FOLDER", help="a run folder or an export")
    parser.add_argument("--model", help="in place of --run: an untuned model's name or folder")
    add_rules(parser, "needed with --model; with --run, they replace its own")
    parser.add_argument("--count", type=int, required=True, metavar="N", help="how many items to choose")
    about = "the items, best first, with the model's guess in `suggested` and `labels` empty"
    parser.add_argument("--out", type=output_location, required=True, help=about)
    add_dtype(parser)
    add_columns(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.review import suggest
    from loco_ray.io.tables import require_writable, write_rows

    model = options.folder or (options.model and location(options.model))
    require_apart([options.out], [options.items, model, *(options.rules or [])])
    require_writable(options.out)
    settings = {"columns": columns_of(options), "taxonomy": taxonomy_of(options), "dtype": options.dtype}
    rows = suggest(
        options.items, options.rules, run=options.folder, model=options.model, count=options.count, **settings
    )
    write_rows(options.out, rows.columns, rows)
    print(f"Chose {len(rows):,} items to label, in {options.out}.")
    return 0
