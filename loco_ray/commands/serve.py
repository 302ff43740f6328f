"""`serve`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from loco_ray.commands.common import add_command, add_model_arguments, add_overrides
from loco_ray.commands.flags import add_columns, add_rules, taxonomy_of
from loco_ray.commands.questions import add_system


def register(commands: Any) -> None:
    parser = add_command(commands, "serve", "Serve scores and corrected answers over HTTP.", run)
    parser.add_argument("--run", dest="folder", metavar="FOLDER", help="a run folder or an export, with its rules")
    add_model_arguments(parser, required=False)
    add_system(parser)
    add_columns(parser)
    add_rules(parser, "/answer needs one, and so does /predict on items")
    parser.add_argument("--host", default="127.0.0.1", help="any but a loopback address needs LOCO_RAY_TOKEN")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--log", type=Path, help="where Ray's output goes (default: a temporary file)")
    add_overrides(parser, "max_replicas=4")


def run(options: Namespace) -> int:
    import tempfile

    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import ServeConfig
    from loco_ray.runtime.hosting import serve_until_stopped

    given: dict[str, Any] = {"run": options.folder, "model": options.model, "prompt": options.prompt}
    given["system"] = options.system
    given["adapter"] = options.adapter and str(options.adapter)
    given["rules"] = options.rules and list(map(str, options.rules))
    given["taxonomy"] = taxonomy_of(options)
    config = load_section(ServeConfig, None, options.overrides, given)
    log = options.log or Path(tempfile.mkdtemp(prefix="loco-ray-"), "ray.log")
    serve_until_stopped(config, options.host, options.port, log)
    return 0
