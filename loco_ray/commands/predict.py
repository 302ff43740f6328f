"""`predict`."""

from argparse import BooleanOptionalAction, Namespace
from functools import partial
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
    print_json,
    require_apart,
    require_arrangements,
    write_arrangements,
)
from loco_ray.commands.item_flags import add_columns, columns_of
from loco_ray.commands.questions import add_questions, add_system, predict_answers
from loco_ray.commands.rule_flags import add_rules, taxonomy_of
from loco_ray.errors import InputError
from loco_ray.io.storage import location

if TYPE_CHECKING:
    from collections.abc import Callable

    from loco_ray.inference.model import Model
    from loco_ray.records import Facts
    from loco_ray.runs.backend import Backend

# With fewer batches, one process is done before Ray and its actors have started.
_FEW_BATCHES = 12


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
    from loco_ray.api.backends import make_backend
    from loco_ray.api.inputs import as_columns, known_facts
    from loco_ray.api.models import model_for
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import PredictCommandConfig
    from loco_ray.data.dataset import rules_in_use
    from loco_ray.inference.matching import DEFAULT_ENCODER, for_matching
    from loco_ray.io.tables import require_writable
    from loco_ray.model.onnx.files import runs_on_onnx
    from loco_ray.rules.built_in import MATCHING
    from loco_ray.runs.labelling import Labelling
    from loco_ray.runs.local_onnx import OnnxBackend

    if options.questions:
        return predict_answers(options)
    if not options.items:
        raise InputError("give a table of items, or --questions.")
    if (options.folder and options.model) or not (options.folder or options.rules or options.against):
        raise InputError("give --run FOLDER, or else --rules and --model.")
    settings = load_section(PredictCommandConfig, None, options.overrides, {})
    resources, columns = settings.resources, columns_of(options)
    outputs = [options.out, options.beliefs, *arrangements_of(options).values()]
    tables = [options.items, options.facts, options.pairs, options.against]
    require_apart(
        outputs, [*tables, options.folder or (options.model and location(options.model)), *(options.rules or [])]
    )
    for table in filter(None, [options.out, options.beliefs]):
        require_writable(table)

    def backend_for(items: int) -> "Backend":
        on_onnx = runs_on_onnx(model.spec.model)  # It uses every core as it is, and no GPU.
        is_large = items > _FEW_BATCHES * model.batch_size and not on_onnx
        if (is_large or resources.replicas > 1) if options.ray is None else options.ray:
            return make_backend("ray", resources)
        return OnnxBackend(resources) if on_onnx else make_backend("local", resources)

    name, rules = options.model, options.rules
    if options.against and not options.folder:
        name, rules = name or DEFAULT_ENCODER, rules or MATCHING
    model = model_for(options.folder, name, rules, taxonomy_of(options), settings.model.readout)
    model = model.with_system(options.system).sped_up(options.dtype, options.top_down)
    model = model.abstaining_below(options.abstain_below)
    model = model.weighing_negations(settings.correction.negation_weight)
    if options.against:
        return _match(options, for_matching(model), backend_for)
    model = model.under(rules_in_use(model.rule_base, tables, as_columns(columns)))
    require_arrangements(options, model.rule_base)
    facts = known_facts(options.facts, model.rule_base, columns)
    if model.rule_base.relates or options.pairs:
        return _label_pairs(options, model, facts, backend_for)
    counts = Labelling(model, options.items, options.out, as_columns(columns), options.beliefs, facts).run(backend_for)
    if options.json:
        print_json(counts)
    else:
        labelled = counts["items"] - counts["failed"] - counts["abstained"]
        unusable = f" {counts['failed']:,} rows were unusable." if counts["failed"] else ""
        done = "Decided" if model.rule_base.policy.decisions else "Labelled"
        print(f"{done} {labelled:,} of {counts['items']:,} items, in {options.out}.{unusable}")
    return 1 if counts["failed"] else 0


def _match(options: Namespace, model: "Model", backend_for: "Callable[[int], Backend]") -> int:
    from loco_ray.api.inputs import as_columns
    from loco_ray.api.results import BeliefList
    from loco_ray.data.belief_files import write_beliefs
    from loco_ray.runs.matching import match_files, vectors_on

    if options.pairs:
        raise InputError("give --pairs or --against, which finds its own pairs.")
    require_arrangements(options, model.rule_base)
    encode = partial(vectors_on, backend_for, model, options.out)
    matched = match_files(model, options.items, options.against, options.facts, as_columns(columns_of(options)), encode)
    matched.save(options.out, model.abstain_below)
    if options.beliefs:
        write_beliefs(options.beliefs, matched.beliefs)
    write_arrangements(options, BeliefList(matched.beliefs, model.rule_base))
    counts = {"items": len(matched.matches), "matched": sum(each.object is not None for each in matched.matches)}
    if options.json:
        print_json(counts)
    else:
        print(f"Matched {counts['matched']:,} of {counts['items']:,} items, in {options.out}.")
    return 0


def _label_pairs(options: Namespace, model: "Model", facts: "Facts", backend_for: "Callable[[int], Backend]") -> int:
    """A group's answers depend on each other, so the table is held whole."""
    from loco_ray.api.inputs import as_dataset
    from loco_ray.api.models import predict_pairs
    from loco_ray.runs.labelling import on_backend, write_pair_labels
    from loco_ray.runs.tuned import habits_of

    dataset = as_dataset(
        model.rule_base,
        options.items,
        None,
        options.pairs,
        columns_of(options),
        habits_of(model.spec),
        with_labels=False,
    )
    with on_backend(model, backend_for(dataset.roster.pair_count), options.out) as served:
        predictions = predict_pairs(served, dataset, facts)
    write_pair_labels(options.out, predictions, dataset.listed_pairs)
    if options.beliefs:
        predictions.beliefs.save(options.beliefs)
    write_arrangements(options, predictions.beliefs)
    counts = {"items": len(dataset.roster.texts), "pairs": sum(bool(each.object) for each in predictions)}
    if options.json:
        print_json(counts | {"changed": predictions.beliefs.changed})
    else:
        print(f"Labelled {counts['pairs']:,} pairs of {counts['items']:,} items, in {options.out}.")
    return 0
