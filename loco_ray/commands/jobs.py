"""`run`, `prepare`, `train` and `evaluate`."""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, add_overrides, print_json
from loco_ray.io.storage import location

_SUMMARIES = {
    "run": "Prepare, evaluate the base model, train, evaluate again and correct.",
    "prepare": "Ground and pack the training facts, and compile their circuits.",
    "train": "Tune the model, preparing first if that is not done.",
    "evaluate": "Evaluate and correct the base model, and the tuned one if there is one.",
}


def register(commands: Any) -> None:
    for name, summary in _SUMMARIES.items():
        parser = add_command(commands, name, summary, run)
        parser.add_argument("config", type=location, help="a YAML config file")
        _add_settings(parser)
    demo = add_command(commands, "demo", "Run the main job on a small rule base that ships with loco-ray.", run)
    demo.add_argument(
        "--texts", dest="config", action="store_const", const="package:demo/texts/demo.yaml", help="label product texts"
    )
    demo.set_defaults(config="package:demo/demo.yaml", command="run")
    _add_settings(demo)


def _add_settings(parser: ArgumentParser) -> None:
    add_overrides(parser, "train.epochs=2")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.backends import backend_for
    from loco_ray.config.loading import load_config
    from loco_ray.evaluation.gate import verdict
    from loco_ray.progress import say
    from loco_ray.runs.launch import run_job

    config = load_config(options.config, options.overrides)
    results = run_job(config, options.command, backend_for(config))
    if options.json:
        print_json(results)
    else:
        _print_summary(results, options.command, config.tracking)
    if gate := results.get("gate"):
        sys.stdout.flush()
        say(verdict(gate))
    return 1 if gate and not gate["passed"] else 0


def _print_summary(results: dict[str, Any], command: str, tracking: Any) -> None:
    from loco_ray.reporting.summary import job_summary
    from loco_ray.tracking import how_to_open, tracking_uri

    print(f"\n{job_summary(results, command)}")
    print(f"Run folder: {results['output_dir']}")
    if results["mlflow_run_id"]:
        print(f"MLflow: {how_to_open(tracking_uri(tracking))}")
