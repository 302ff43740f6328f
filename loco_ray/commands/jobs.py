"""`run`, `prepare`, `train` and `evaluate`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, print_json
from loco_ray.storage import location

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
        parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="such as train.epochs=2")
        add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.configfile import load_config
    from loco_ray.evaluation.metrics import CONSISTENCY_KEYS, F1_KEYS
    from loco_ray.evaluation.problem_summary import problem_tables
    from loco_ray.evaluation.summary import metrics_table
    from loco_ray.runtime.launch import run_job

    config = load_config(options.config, options.overrides)
    results = run_job(config, options.command)
    if options.json:
        print_json(results)
        return 0
    from loco_ray.tracking import how_to_open, tracking_uri

    if "baselines" in results:
        print(f"\n{metrics_table(results['stages'] | results['baselines'], (*F1_KEYS, *CONSISTENCY_KEYS, 'equiv'))}\n")
    for table in problem_tables(results["stages"]):
        print(f"\n{table}\n")
    print(f"Run folder: {results['output_dir']}\nMLflow:     {how_to_open(tracking_uri(config.tracking))}")
    return 0
