"""`correct`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, output_location, print_json
from loco_ray.correction import CORRECTORS
from loco_ray.errors import InputError
from loco_ray.io.storage import location
from loco_ray.progress import say


def register(commands: Any) -> None:
    parser = add_command(commands, "correct", "Revise a belief table so that it contradicts less, or not at all.", run)
    parser.add_argument("--beliefs", type=location, required=True, help="a belief table")
    parser.add_argument(
        "--rules", type=location, help="a rule base; flip and maxsat use only its sentences, and can do without"
    )
    parser.add_argument("--method", choices=list(CORRECTORS), default="exact")
    parser.add_argument(
        "--out", type=output_location, required=True, help="the corrected table: .csv, .tsv, .jsonl, .parquet or .xlsx"
    )
    parser.add_argument(
        "--tune-on", type=location, nargs=2, metavar=("BELIEFS", "FACTS"), help="validation data for flip or maxsat"
    )
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="key=value",
        help="keys of the config's correction and compiler sections, such as correction.abstain_below=0.9",
    )
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.tables import correct
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import CorrectCommandConfig

    settings = load_section(CorrectCommandConfig, None, options.overrides, {}).model_dump(
        exclude_unset=True, mode="json"
    )
    if options.out.is_dir():
        raise InputError(f"{options.out}: this is a folder. Give --out a file's name.")
    corrected = correct(options.beliefs, options.rules, method=options.method, tune_on=options.tune_on, **settings)
    if options.tune_on:
        chosen = [f"correction.{options.method}.{key}={value}" for key, value in corrected.settings.items()]
        say(f"Tuned: {' '.join(chosen)}")
    corrected.save(options.out)
    counts = {"beliefs": len(corrected), "changed": corrected.changed, "abstained": corrected.abstained}
    if options.json:
        print_json(counts)
    else:
        print("Changed {changed:,} of {beliefs:,} answers, and abstained from {abstained:,}.".format(**counts))
    return 0
