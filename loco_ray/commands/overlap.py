"""`overlap`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, output_location, print_json, require_apart
from loco_ray.errors import located
from loco_ray.io.storage import Location, location


def register(commands: Any) -> None:
    parser = add_command(commands, "overlap", "Measure how near one set of statements lies to another.", run)
    parser.add_argument("files", type=location, nargs=2, metavar="FILE", help="a statement on each line")
    parser.add_argument(
        "--rules", type=location, nargs=2, metavar="RULES", help="the files are facts, of these rule bases"
    )
    parser.add_argument("--subjects", action="store_true", help="with --rules: compare the subjects' names alone")
    parser.add_argument("--model", required=True, help="a Hugging Face model's name or folder")
    parser.add_argument("--out", type=output_location, required=True, help="a folder for overlap.csv and overlap.png")
    add_json_flag(parser)


def run(options: Namespace) -> int:
    rules = options.rules or [None, None]
    table, picture = options.out / "overlap.csv", options.out / "overlap.png"
    require_apart([table, picture], [*options.files, *rules])
    first, second = (_statements(*pair, options.subjects) for pair in zip(options.files, rules, strict=True))
    from loco_ray.config.model import ModelConfig
    from loco_ray.io.files import atomic
    from loco_ray.io.tables import write_rows
    from loco_ray.model.classifier import embed
    from loco_ray.model.hub import resolve_model
    from loco_ray.papers.overlap import THRESHOLDS, heat_map, nearest, shares_above

    vectors = embed(resolve_model(ModelConfig(name=options.model))[0], first + second).numpy()
    sides = vectors[: len(first)], vectors[len(first) :]
    best, cosines = nearest(*sides)
    columns = ["statement", "nearest", "cosine"]
    rows = zip(first, (second[index] for index in best), cosines.tolist(), strict=True)
    write_rows(table, columns, (dict(zip(columns, row, strict=True)) for row in rows))
    with atomic(picture) as draft:
        draft.write_bytes(heat_map(*sides, first, second))
    shares = shares_above(cosines, THRESHOLDS)
    if options.json:
        print_json({"statements": [len(first), len(second)], "shares": shares})
    else:
        print(f"Of {len(first):,} statements, those with one of the other {len(second):,} at a cosine above")
        print("\n".join(f"  {line['threshold']:.2f}  {line['share']:7.1%}" for line in shares))
    return 0


def _statements(path: Location, rules: Location | None, only_subjects: bool) -> list[str]:
    from loco_ray.data.facts import read_facts
    from loco_ray.io.text import read_saved_text
    from loco_ray.rules.formats.rules import read_rules

    if rules:
        facts = read_facts(path, rule_base := read_rules(rules))
        if only_subjects:
            return list(dict.fromkeys(fact.subject for fact in facts if fact.subject))
        return [rule_base.say(fact.subject, fact.predicate) for fact in facts]
    if not (lines := [line.strip() for line in read_saved_text(path).splitlines() if line.strip()]):
        raise located(path, None, "holds no statements.")
    return lines
