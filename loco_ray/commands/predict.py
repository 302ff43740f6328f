"""`predict`."""

from argparse import BooleanOptionalAction, Namespace
from typing import TYPE_CHECKING, Any

from loco_ray.commands.common import (
    add_arrangements,
    add_command,
    add_dtype,
    add_json_flag,
    add_overrides,
    add_pairs,
    arrangements_of,
    output_location,
    print_json,
    require_apart,
    require_arrangements,
)
from loco_ray.commands.item_flags import add_columns, columns_of
from loco_ray.commands.rule_flags import add_rules, taxonomy_of
from loco_ray.errors import InputError
from loco_ray.io.storage import location

if TYPE_CHECKING:
    from loco_ray.pipeline.backend import Backend

# With fewer batches, one process is done before Ray and its actors have started.
_FEW_BATCHES = 12


def register(commands: Any) -> None:
    parser = add_command(commands, "predict", "Label each item of a table, so that the labels obey the rules.", run)
    parser.add_argument("items", type=location, help="a table with a text or a subject in each row")
    parser.add_argument("--run", dest="folder", type=location, metavar="FOLDER", help="a run folder or an export")
    parser.add_argument("--model", help="in place of --run: an untuned model's name or folder")
    add_rules(parser, "needed with --model; with --run, they replace its own")
    parser.add_argument("--out", type=output_location, required=True, help="the table with its labels and confidence")
    parser.add_argument("--beliefs", type=output_location, metavar="FILE", help="also write the full belief table")
    parser.add_argument(
        "--abstain-below", type=float, default=0.0, metavar="P", help="give no labels with a lower confidence"
    )
    add_dtype(parser)
    parser.add_argument("--top-down", action="store_true", help="ask about a class only if those above it may be true")
    add_columns(parser)
    add_pairs(parser)
    add_arrangements(parser)
    parser.add_argument("--ray", action=BooleanOptionalAction, help="use Ray Data (default: unless the file is small)")
    add_overrides(parser, "resources.replicas=4")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.backends import make_backend
    from loco_ray.api.groups import require_relations_for
    from loco_ray.api.models import predictor_for
    from loco_ray.api.tables import as_columns
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import PredictCommandConfig
    from loco_ray.io.tables import require_writable
    from loco_ray.pipeline.labelling import Labelling

    if bool(options.folder) == bool(options.model) or not (options.folder or options.rules):
        raise InputError("give --run FOLDER, or else --rules and --model.")
    resources = load_section(PredictCommandConfig, None, options.overrides, {}).resources
    outputs = [options.out, options.beliefs, *arrangements_of(options).values()]
    model = options.folder or location(options.model)
    require_apart(outputs, [options.items, options.pairs, model, *(options.rules or [])])
    for table in filter(None, [options.out, options.beliefs]):
        require_writable(table)
    predictor = predictor_for(options.folder, options.model, options.rules, taxonomy_of(options))
    predictor = predictor.sped_up(options.dtype, options.top_down).abstaining_below(options.abstain_below)

    def backend_for(items: int) -> "Backend":
        is_large = items > _FEW_BATCHES * predictor.batch_size or resources.replicas > 1
        uses_ray = is_large if options.ray is None else options.ray
        return make_backend("ray" if uses_ray else "local", resources)

    if predictor.rule_base.relates:
        from loco_ray.commands.predict_pairs import predict_pairs

        return predict_pairs(options, predictor, backend_for)
    require_relations_for(options.pairs, predictor.rule_base)
    require_arrangements(options, predictor.rule_base)
    counts = Labelling(predictor, options.items, options.out, as_columns(columns_of(options)), options.beliefs).run(
        backend_for
    )
    if options.json:
        print_json(counts)
    else:
        labelled = counts["items"] - counts["failed"] - counts["abstained"]
        unusable = f" {counts['failed']:,} rows were unusable." if counts["failed"] else ""
        print(f"Labelled {labelled:,} of {counts['items']:,} items, in {options.out}.{unusable}")
    return 1 if counts["failed"] else 0
