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
        _print_tables(results, config.tracking)
    if gate := results.get("gate"):
        sys.stdout.flush()
        say(verdict(gate))
    return 1 if gate and not gate["passed"] else 0


def _print_tables(results: dict[str, Any], tracking: Any) -> None:
    from loco_ray.evaluation.across_forms import FORM_KEYS
    from loco_ray.evaluation.metrics import SCORE_KEYS
    from loco_ray.reporting.problem_tables import problem_tables
    from loco_ray.reporting.terminal import forms_table, metrics_table
    from loco_ray.tracking import how_to_open, tracking_uri

    keys = (*SCORE_KEYS, *FORM_KEYS, "unrelated", "equiv", "invalid_share", "perplexity")
    if "baselines" in results or any("perplexity" in metrics for metrics in results["stages"].values()):
        print(f"\n{metrics_table(results['stages'] | results.get('baselines', {}), keys)}\n")
    for stage, metrics in results["stages"].items():
        if "by_prompt" in metrics:
            columns = metrics["by_prompt"] | {"average": metrics["prompt_average"]}
            print(f"The {stage} model, by prompt format\n{metrics_table(columns, keys)}\n")
    if by_form := forms_table(results["stages"]):
        print(f"{by_form}\n")
    for table in problem_tables(results["stages"]):
        print(f"\n{table}\n")
    print(f"Run folder: {results['output_dir']}" + (" (open report.html)" if results["stages"] else ""))
    if results["mlflow_run_id"]:
        print(f"MLflow:     {how_to_open(tracking_uri(tracking))}")
