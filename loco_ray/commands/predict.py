"""`predict`."""

from argparse import BooleanOptionalAction, Namespace
from typing import TYPE_CHECKING, Any

from loco_ray.commands.common import (
    add_arrangements,
    add_command,
    add_dtype,
    add_json_flag,
    add_known_facts,
    add_overrides,
    add_pairs,
    arrangements_of,
    output_location,
    require_apart,
    require_arrangements,
    show,
    write_arrangements,
)
from loco_ray.commands.flags import add_columns, add_rules, columns_of, taxonomy_of
from loco_ray.commands.questions import add_questions, add_system, predict_answers
from loco_ray.errors import InputError
from loco_ray.io.storage import Location, location

if TYPE_CHECKING:
    from loco_ray.config.sections import PredictCommandConfig
    from loco_ray.inference.model import Model


def register(commands: Any) -> None:
    parser = add_command(commands, "predict", "Label each item of a table, so that the labels obey the rules.", run)
    parser.add_argument("items", type=location, nargs="?", help="a table with a text or a subject in each row")
    add_questions(parser, "a table of questions, each of which gets its pooled answer")
    add_system(parser)
    parser.add_argument("--run", dest="folder", type=location, metavar="FOLDER", help="a run folder or an export")
    parser.add_argument("--model", help="in place of --run: an untuned model's name or folder; decisions need none")
    add_rules(parser, "needed with --model; with --run, they replace its own")
    parser.add_argument("--out", type=output_location, required=True, help="the table with its labels and confidence")
    parser.add_argument("--beliefs", type=output_location, metavar="FILE", help="also write the full belief table")
    parser.add_argument(
        "--abstain-below",
        type=float,
        default=0.0,
        metavar="P",
        help="give no labels with a lower confidence; under decisions, leave such a condition open",
    )
    add_known_facts(parser)
    add_dtype(parser)
    parser.add_argument("--top-down", action="store_true", help="ask about a class only if those above it may be true")
    add_columns(parser)
    add_pairs(parser)
    about = "a second table, whose records are matched to the items; it needs no rules and no --model"
    parser.add_argument("--against", type=location, metavar="FILE", help=about)
    add_arrangements(parser)
    parser.add_argument(
        "--ray",
        action=BooleanOptionalAction,
        help="use Ray Data (default: for a large file, unless ONNX Runtime runs the model)",
    )
    add_overrides(parser, "resources.replicas=4")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.api.predicting import FilePredictor
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import PredictCommandConfig
    from loco_ray.io.tables import require_writable

    if options.questions:
        return predict_answers(options)
    if not options.items:
        raise InputError("give a table of items, or --questions.")
    if (options.folder and options.model) or not (options.folder or options.rules or options.against):
        raise InputError("give --run FOLDER, or else --rules and --model.")
    if options.against and options.pairs:
        raise InputError("give --pairs or --against, which finds its own pairs.")
    settings, out = load_section(PredictCommandConfig, None, options.overrides, {}), options.out
    tables = [options.items, options.facts, options.pairs, options.against]
    require_apart(
        [out, options.beliefs, *arrangements_of(options).values()],
        [*tables, options.folder or (options.model and location(options.model)), *(options.rules or [])],
    )
    for table in filter(None, [out, options.beliefs]):
        require_writable(table)
    model = _model(options, settings, tables)
    require_arrangements(options, model.rule_base)
    predictor = FilePredictor(
        model, options.items, out, options.facts, columns_of(options), settings.resources, options.ray
    )

    if not (model.rule_base.relates or options.pairs):
        counts = predictor.label_items(options.beliefs)
        labelled = counts["items"] - counts["failed"] - counts["abstained"]
        unusable = f" {counts['failed']:,} rows were unusable." if counts["failed"] else ""
        done = "Decided" if model.rule_base.policy.decisions else "Labelled"
        show(options, counts, f"{done} {labelled:,} of {counts['items']:,} items, in {out}.{unusable}")
        return 1 if counts["failed"] else 0

    counts, beliefs = predictor.match(options.against) if options.against else predictor.label_pairs(options.pairs)
    if options.beliefs:
        beliefs.save(options.beliefs)
    write_arrangements(options, beliefs)
    done = f"Matched {counts['matched']:,}" if options.against else f"Labelled {counts['pairs']:,} pairs"
    show(options, counts, f"{done} of {counts['items']:,} items, in {out}.")
    return 0


def _model(options: Namespace, settings: "PredictCommandConfig", tables: list[Location | None]) -> "Model":
    from loco_ray.api.inputs import as_columns
    from loco_ray.api.models import model_for
    from loco_ray.data.dataset import rules_in_use
    from loco_ray.inference.matching import DEFAULT_ENCODER, for_matching
    from loco_ray.rules.built_in import MATCHING

    name, rules = options.model, options.rules
    if options.against and not options.folder:
        name, rules = name or DEFAULT_ENCODER, rules or MATCHING
    model = model_for(options.folder, name, rules, taxonomy_of(options), settings.model.readout)
    model = model.with_system(options.system).sped_up(options.dtype, options.top_down)
    model = model.abstaining_below(options.abstain_below).weighing_negations(settings.correction.negation_weight)
    if options.against:
        return for_matching(model)
    return model.under(rules_in_use(model.rule_base, tables, as_columns(columns_of(options))))
