"""`serve`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from loco_ray.commands.common import add_command, add_model_arguments, add_overrides


def register(commands: Any) -> None:
    parser = add_command(commands, "serve", "Serve scores and corrected answers over HTTP.", run)
    add_model_arguments(parser)
    parser.add_argument("--rules", help="a rule base, which /answer needs")
    parser.add_argument("--host", default="127.0.0.1", help="any but a loopback address needs LOCO_RAY_TOKEN")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--log", type=Path, help="where Ray's output goes (default: a temporary file)")
    add_overrides(parser, "max_replicas=4")


def run(options: Namespace) -> int:
    import tempfile

    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import ServeConfig
    from loco_ray.runtime.hosting import serve_until_stopped

    given = {name: str(value) for name in ("model", "adapter", "prompt", "rules") if (value := getattr(options, name))}
    config = load_section(ServeConfig, None, options.overrides, given)
    log = options.log or Path(tempfile.mkdtemp(prefix="loco-ray-"), "ray.log")
    serve_until_stopped(config, options.host, options.port, log)
    return 0
