"""Picks a rule base's reader by the file's ending."""

from collections.abc import Callable
from pathlib import Path

from loco_ray.corpus.readers.beliefbank import read_beliefbank_rules
from loco_ray.corpus.readers.yaml_rules import read_yaml_rules
from loco_ray.corpus.rulebase import RuleBase

_READERS: dict[str, Callable[[Path], RuleBase]] = {".json": read_beliefbank_rules}


def read_rules(path: Path) -> RuleBase:
    return _READERS.get(path.suffix.lower(), read_yaml_rules)(path)
