"""A small help desk's rules, and what its items say in a form that is easy to write down."""

import json

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.items.reading import read_items
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import written

FLAT = """\
predicates:
  late: "{x} is about a late parcel."
  broken: "{x} is about a broken product."
  praise: "{x} is praise."
rules:
  - praise -> ~broken
"""
TREE = "level 1,level 2\ndelivery,late\ndelivery,other\nproduct,broken\nproduct,other\n"
NUMBERED = "id,name,parent\n2,late,\n0,broken,\n1,praise,\n"


def rules_file(folder, rules=FLAT):
    return written(folder / ("rules.yaml" if rules == FLAT else "taxonomy.csv"), rules)


def items_file(folder, name, content):
    """`content` is the file's text, or its records."""
    if not isinstance(content, str):
        content = json.dumps(content, indent=1) if name.endswith(".json") else "\n".join(map(json.dumps, content))
    return written(folder / name, content)


def items_in(folder, name, content, rules=FLAT, **columns):
    path = folder / name if content is None else items_file(folder, name, content)
    return read_items(path, read_rules(rules_file(folder, rules)), ColumnsConfig(**columns))


def labels_in(*arguments, **options):
    """By id: `late, ~broken`, and a full stop if that is all that is true. An unlabelled item has no text at all."""
    return {item.subject: in_words(item) for item in items_in(*arguments, **options)}


def in_words(item):
    names = [name if value else f"~{name}" for name, value in sorted(item.stated.items())]
    return ", ".join(names) + "." * item.is_closed
