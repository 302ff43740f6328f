"""`grid`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, add_overrides, show
from loco_ray.errors import InputError, suggest
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "grid", "Run a grid of configs and seeds, and write its table.", run)
    parser.add_argument("file", type=location, help="a YAML grid file")
    add_overrides(parser, "data_dir=data, for every job")
    parser.add_argument("--out", help="the grid's folder (default: runs/ and the file's name)")
    parser.add_argument("--config", type=location, help="in place of the file's, as for a larger model")
    parser.add_argument("--rows", nargs="+", metavar="ROW", help="run only these")
    parser.add_argument("--seeds", nargs="+", type=int, metavar="SEED", help="in place of the file's")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.backends import backend_for
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import GridConfig
    from loco_ray.reporting.grid_table import as_markdown
    from loco_ray.runs.grid import plan_grid, run_grid

    grid = load_section(GridConfig, options.file, [f"seeds={options.seeds}"] if options.seeds else [], {})
    for name in options.rows or ():
        if name not in grid.rows:
            raise InputError(f"{options.file} has no row {name!r}.{suggest(name, grid.rows)}")
    config = options.config or options.file.parent / grid.config
    cells = plan_grid(grid, config, options.out or f"runs/{options.file.stem}", options.overrides)
    lines, root = run_grid(grid, cells, options.rows or list(grid.rows), backend_for)
    show(options, {"out": str(root), "table": lines}, f"\n{as_markdown(lines, grid.columns)}\nGrid folder: {root}")
    return 0
