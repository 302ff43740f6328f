"""`correct`."""

from argparse import Namespace
from functools import cache
from typing import TYPE_CHECKING, Any

from loco_ray.commands.common import add_command, add_json_flag, output_location, print_json
from loco_ray.errors import InputError
from loco_ray.io.storage import Location, location
from loco_ray.progress import warn

if TYPE_CHECKING:
    from loco_ray.config.sections import CorrectionConfig
    from loco_ray.records import Belief
    from loco_ray.rules.rulebase import RuleBase


def register(commands: Any) -> None:
    parser = add_command(commands, "correct", "Revise a belief table so that it contradicts less, or not at all.", run)
    parser.add_argument("--beliefs", type=location, required=True, help="a belief table")
    parser.add_argument(
        "--rules", type=location, help="a rule base; flip and maxsat use only its sentences, and can do without"
    )
    parser.add_argument("--method", choices=["exact", "flip", "maxsat"], default="exact")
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
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import CorrectCommandConfig
    from loco_ray.evaluation.beliefs import count_changes, read_beliefs, write_beliefs
    from loco_ray.rules.formats.rules import read_rules

    config = load_section(CorrectCommandConfig, None, options.overrides, {})
    if config.correction.model_fields_set & {"methods", "tune"}:
        warn("only a job reads correction.methods and correction.tune. Here, use --method and --tune-on.")
    if options.method == "exact" and (options.tune_on or not options.rules):
        raise InputError("--method exact needs --rules, and has nothing to tune.")
    if options.out.is_dir():
        raise InputError(f"{options.out}: this is a folder. Give --out a file's name.")
    rule_base = read_rules(options.rules) if options.rules else None
    beliefs = read_beliefs(options.beliefs, rule_base)
    if options.method == "exact":
        from loco_ray.correction.exact import ExactCorrector
        from loco_ray.logic.cache import CircuitCache
        from loco_ray.rules.check import require_consistent

        assert rule_base
        require_consistent(rule_base, [], options.rules)
        circuits = CircuitCache(config.cache_dir, config.compiler.limits)
        corrected = ExactCorrector(rule_base, circuits, config.correction.abstain_below)(beliefs)
    else:
        corrected = _by_nli(options, beliefs, rule_base, config.correction, config.cache_dir)
    write_beliefs(options.out, corrected)
    counts = {
        "beliefs": len(corrected),
        "changed": count_changes(corrected),
        "abstained": sum(b.abstained for b in corrected),
    }
    if options.json:
        print_json(counts)
    else:
        print("Changed {changed:,} of {beliefs:,} answers, and abstained from {abstained:,}.".format(**counts))
    return 0


def _by_nli(
    options: Namespace,
    beliefs: list["Belief"],
    rule_base: "RuleBase | None",
    config: "CorrectionConfig",
    cache_dir: Location,
) -> list["Belief"]:
    from loco_ray.config.sections import ModelConfig
    from loco_ray.correction.by_nli import correct_by_nli, tune
    from loco_ray.correction.relations import CachedJudge
    from loco_ray.evaluation.beliefs import read_beliefs
    from loco_ray.model.hub import resolve_model
    from loco_ray.progress import say
    from loco_ray.rules.formats.facts import fact_table, read_facts

    model, revision = resolve_model(ModelConfig(name=config.nli_model))

    @cache
    def load() -> Any:
        from loco_ray.model.nli import NliModel

        return NliModel(model)

    judge = CachedJudge(lambda pairs: load()(pairs), cache_dir, model.name, revision)
    if options.tune_on:
        validation = read_beliefs(options.tune_on[0], rule_base)
        facts = fact_table(read_facts(options.tune_on[1], rule_base))
        config = tune(options.method, validation, facts, rule_base, judge, config)
        chosen = getattr(config, options.method).model_dump(exclude_none=True)
        say("Tuned: " + " ".join(f"correction.{options.method}.{key}={value}" for key, value in chosen.items()))
    return correct_by_nli(options.method, beliefs, rule_base, judge, config)
