"""Picks a rule base's reader by the file's ending."""

from collections.abc import Callable

from loco_ray.corpus.readers.beliefbank import read_beliefbank_rules
from loco_ray.corpus.readers.entailmentbank import is_entailmentbank, read_entailmentbank_rules
from loco_ray.corpus.readers.rule_tables import read_rule_tables
from loco_ray.corpus.readers.tables import OTHER_SPREADSHEETS, WORKBOOKS
from loco_ray.corpus.readers.yaml_rules import read_yaml_rules
from loco_ray.corpus.rulebase import RuleBase
from loco_ray.storage import Location


def _read_ontology(path: Location) -> RuleBase:
    from loco_ray.corpus.readers.ontology import read_ontology  # rdflib is slow to import.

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
