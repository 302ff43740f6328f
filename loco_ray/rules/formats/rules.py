"""Reads rule files. A file's ending picks its reader, and then its content picks the form."""

from collections.abc import Callable, Sequence

from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.errors import InputError, located
from loco_ray.io.jsontext import read_saved_json
from loco_ray.io.storage import Location
from loco_ray.io.tables import OTHER_SPREADSHEETS, WORKBOOKS
from loco_ray.io.text import MAX_DOCUMENT_BYTES, read_saved_text, require_size
from loco_ray.rules.formats.beliefbank import beliefbank_rules
from loco_ray.rules.formats.combining import RuleFile, combine
from loco_ray.rules.formats.dimacs import is_dimacs, read_dimacs
from loco_ray.rules.formats.entailmentbank import is_entailmentbank, read_entailmentbank_rules
from loco_ray.rules.formats.rule_tables import NoRuleTable, read_rule_tables
from loco_ray.rules.formats.taxonomies import TEXT_FORMS, trees
from loco_ray.rules.formats.yaml_rules import is_yaml_rules, read_yaml_rules
from loco_ray.rules.rulebase import RuleBase

_FORMS = """
These forms are read:
  tables: rules; classes or ids with their parents; a column for each level; a column of paths (A > B > C)
  text: YAML with 'rules'; a path on each line; a parent and then its children on each line (.taxonomy); OBO; DIMACS
  JSON: a tree, nested or by child ids; BeliefBank's constraint graph; EntailmentBank's trees (.jsonl)
  ontologies: SKOS, RDFS or OWL, in Turtle, N-Triples, RDF/XML or JSON-LD"""


def read_rules(paths: Location | Sequence[Location], options: TaxonomyConfig | None = None) -> RuleBase:
    """One rule base, of all the files together."""
    files = [_read_file(path) for path in (paths if isinstance(paths, Sequence) else [paths])]
    if not files:
        raise InputError("no rule file is named.")
    return combine(files, options or TaxonomyConfig())


def _read_file(path: Location) -> RuleFile:
    if is_entailmentbank(path):
        return RuleFile.of(read_entailmentbank_rules(path))
    return _READERS.get(path.suffix.lower(), _read_text)(path)


def _read_text(path: Location) -> RuleFile:
    if file := _in_a_text_form(path):
        return file
    raise located(path, None, f"holds no rules in a known form.{_FORMS}")


def _in_a_text_form(path: Location) -> RuleFile | None:
    require_size(path, MAX_DOCUMENT_BYTES)
    text = read_saved_text(path)
    if is_yaml_rules(text):
        return read_yaml_rules(path, text)
    lines = text.splitlines()
    if is_dimacs(lines):
        return RuleFile.of(read_dimacs(path, lines), is_written=False)
    for read in TEXT_FORMS:
        if taxonomy := read(path, lines):
            return RuleFile(str(path), taxonomy)
    return None


def _read_tables(path: Location) -> RuleFile:
    try:
        return read_rule_tables(path)
    except NoRuleTable as error:
        if path.suffix.lower() in (".txt", ".tsv") and (file := _in_a_text_form(path)):
            return file
        raise InputError(f"{error}{_FORMS}") from None


def _read_json(path: Location) -> RuleFile:
    document = read_saved_json(path)
    first = document[0] if isinstance(document, list) and document else document
    keys = first if isinstance(first, dict) else {}
    if "links" in keys and first is document:
        return RuleFile.of(beliefbank_rules(path, document), is_written=False)
    if any(key in keys for key in ("@context", "@graph", "@id")):
        return _read_ontology(path)
    if "rules" in keys and first is document:
        return read_yaml_rules(path)
    if taxonomy := trees.read(path, document):
        return RuleFile(str(path), taxonomy)
    if keys and first is not document:
        return _read_tables(path)
    raise located(path, None, f"expected BeliefBank's constraint graph, a tree of classes or JSON-LD.{_FORMS}")


def _read_ontology(path: Location) -> RuleFile:
    from loco_ray.rules.formats.ontology import read_ontology  # rdflib is slow to import.

    return RuleFile(str(path), read_ontology(path))


_READERS: dict[str, Callable[[Location], RuleFile]] = {
    ".json": _read_json,
    **dict.fromkeys((".yaml", ".yml"), read_yaml_rules),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet"), _read_tables),
    **dict.fromkeys((*WORKBOOKS, *OTHER_SPREADSHEETS), _read_tables),
    **dict.fromkeys((".ttl", ".nt", ".rdf", ".rdfs", ".owl", ".owx", ".xml", ".skos", ".jsonld"), _read_ontology),
}
