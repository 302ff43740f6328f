"""Picks a rule base's reader by the file's ending."""

from collections.abc import Callable

from loco_ray.io.storage import Location
from loco_ray.io.tables import OTHER_SPREADSHEETS, WORKBOOKS
from loco_ray.rules.formats.beliefbank import read_beliefbank_rules
from loco_ray.rules.formats.entailmentbank import is_entailmentbank, read_entailmentbank_rules
from loco_ray.rules.formats.rule_tables import read_rule_tables
from loco_ray.rules.formats.yaml_rules import read_yaml_rules
from loco_ray.rules.rulebase import RuleBase


def _read_ontology(path: Location) -> RuleBase:
    from loco_ray.rules.formats.ontology import read_ontology  # rdflib is slow to import.

    return read_ontology(path)


_READERS: dict[str, Callable[[Location], RuleBase]] = {
    ".json": read_beliefbank_rules,
    **dict.fromkeys((".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet"), read_rule_tables),
    **dict.fromkeys((*WORKBOOKS, *OTHER_SPREADSHEETS), read_rule_tables),
    **dict.fromkeys((".ttl", ".nt", ".rdf", ".rdfs", ".owl", ".owx", ".xml", ".skos", ".jsonld"), _read_ontology),
}


def read_rules(path: Location) -> RuleBase:
    if is_entailmentbank(path):
        return read_entailmentbank_rules(path)
    return _READERS.get(path.suffix.lower(), read_yaml_rules)(path)
