"""`export`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, add_tracking_flag, output_location, show
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(
        commands, "export", "Merge a run's adapter into a plain Hugging Face or ONNX model, and check it.", run
    )
    parser.add_argument("folder", type=location, help="the run folder")
    parser.add_argument("--out", type=output_location, required=True, help="a new folder for the model")
    about = "onnx is for a head, which then starts quickly and runs without torch"
    parser.add_argument("--format", choices=["transformers", "onnx"], default="transformers", help=about)
    parser.add_argument("--dtype", choices=["auto", "float32", "bfloat16"], default="auto", help="as model.dtype")
    parser.add_argument(
        "--tolerance",
        type=float,
        default=0.05,
        help="how far a probability may move; in bfloat16, a few may move further",
    )
    parser.add_argument("--force", action="store_true", help="export though the run failed its gate")
    parser.add_argument("--register", metavar="NAME", help="add it to MLflow's model registry under this name")
    add_tracking_flag(parser)
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.reporting.card import check_in_words
    from loco_ray.runs.export import export
    from loco_ray.runs.runfolder import RunFolder

    folder, register = RunFolder(options.folder), None
    if options.register and folder.job():
        from loco_ray.tracking.mlflow_runs import registrar

        register = registrar(folder.job()["mlflow_run_id"], options.tracking_uri)
    check = export(folder, options.out, options.dtype, options.tolerance, options.force, options.format == "onnx")
    outcome = {"out": str(options.out), **check}
    if register:
        outcome["registered"] = register(options.out, options.register)
    registered = f"\nRegistered as {outcome['registered']}" if register else ""
    show(options, outcome, f"{check_in_words(outcome)}\nExported to {options.out}{registered}")
    return 0
