"""`audit`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, add_pairs, output_location, require_apart, show
from loco_ray.commands.flags import add_items, add_rules, add_unlisted, columns_of, taxonomy_of
from loco_ray.commands.questions import add_questions, add_system
from loco_ray.errors import InputError
from loco_ray.io.files import write_text
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "audit", "Find where a model, as it is, contradicts the rules or itself.", run)
    add_rules(parser)
    add_questions(parser, "a table of questions, each asked in several wordings and orders")
    add_items(parser)
    parser.add_argument("--facts", type=location, help="a facts table, beside --items or in their place")
    add_pairs(parser)
    about = "a Hugging Face model's name or folder, a run folder, or a model's name at --url"
    parser.add_argument("--model", help=f"{about}; with none, --items holds another system's decisions")
    add_system(parser)
    parser.add_argument("--report", type=output_location, metavar="FILE", help="also write a page of HTML")
    parser.add_argument("--beliefs", type=output_location, metavar="FILE", help="also write the belief table")
    add_unlisted(parser)
    add_json_flag(parser)
    _add_endpoint(parser.add_argument_group("for a model behind an API"))


def _add_endpoint(group: Any) -> None:
    group.add_argument("--url", help="an OpenAI-compatible endpoint, up to and including /v1")
    about = "the environment variable that holds the key (default: %(default)s)"
    group.add_argument("--key-variable", default="OPENAI_API_KEY", metavar="NAME", help=about)
    about = "requests in progress at once (default: %(default)s)"
    group.add_argument("--concurrency", type=int, default=4, metavar="N", help=about)
    group.add_argument("--max-requests", type=int, metavar="N", help="never send more; 0 only counts them")
    group.add_argument("--fresh", action="store_true", help="ask again, and replace the cached replies")


def run(options: Namespace) -> int:
    from loco_ray.api.auditing import audit
    from loco_ray.api.inputs import as_rule_base
    from loco_ray.io.tables import require_no_other_spreadsheet

    model = location(options.model) if options.model and not options.url else None
    inputs = [options.items, options.facts, options.pairs, options.questions, model, *(options.rules or [])]
    require_apart([options.report, options.beliefs], inputs)
    if options.beliefs and options.questions:
        raise InputError("--beliefs does not go with --questions. `predict --questions` writes the answers.")
    if options.beliefs:
        require_no_other_spreadsheet(options.beliefs)
    taxonomy = taxonomy_of(options)
    rule_base = as_rule_base(options.rules, taxonomy) if options.rules else None
    if not (options.model or (options.items and rule_base and rule_base.policy.is_used)):
        raise InputError("give --model. Only a table of decisions under a policy is audited without one.")
    found = audit(
        rule_base,
        options.items,
        options.model,
        facts=options.facts,
        pairs=options.pairs,
        columns=columns_of(options),
        unlisted=options.unlisted,
        questions=options.questions,
        system=options.system,
        url=options.url,
        key_variable=options.key_variable,
        concurrency=options.concurrency,
        max_requests=options.max_requests,
        fresh=options.fresh,
    )
    if options.beliefs:
        found.beliefs.save(options.beliefs)
    if options.report:
        write_text(options.report, found.report())
    show(options, found.metrics.as_dict(), found)
    return 0
