"""Reads rule files. A file's ending picks its reader, and then its content picks the form."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import name_key
from loco_ray.io.jsontext import read_saved_json
from loco_ray.io.storage import Location
from loco_ray.io.tables import OTHER_SPREADSHEETS, WORKBOOKS
from loco_ray.io.text import MAX_DOCUMENT_BYTES, read_saved_text, require_size
from loco_ray.io.yamlfile import parse_yaml, read_yaml
from loco_ray.rules.formats.beliefbank import beliefbank_rules
from loco_ray.rules.formats.combining import RuleFile, combine
from loco_ray.rules.formats.dimacs import is_dimacs, read_dimacs
from loco_ray.rules.formats.entailmentbank import is_entailmentbank, read_entailmentbank_rules
from loco_ray.rules.formats.rule_tables import NoRuleTable, read_rule_tables
from loco_ray.rules.formats.sheets import named_keys
from loco_ray.rules.formats.taxonomies import documents, label_studio, lists, taxonomy_in_lines
from loco_ray.rules.formats.yaml_rules import has_own_keys, is_yaml_rules, read_yaml_rules
from loco_ray.rules.rulebase import RuleBase

_FORMS = """
These forms are read:
  tables: rules; classes with their parents or codes; a column for each level; paths (A > B > C); a list of labels
  text: a label or a path on each line; a parent and then its children on each line (.taxonomy); OBO; DIMACS
  YAML or JSON: 'predicates' and 'rules'; a tree of classes; a list of labels; id2label, label2id or a model's config
  Label Studio's labelling config; BeliefBank's constraint graph; EntailmentBank's trees (.jsonl)
  ontologies: SKOS, RDFS or OWL, in Turtle, N-Triples, RDF/XML or JSON-LD"""


def read_rules(paths: Location | Sequence[Location], options: TaxonomyConfig | None = None) -> RuleBase:
    """One rule base, of all the files together."""
    options = options or TaxonomyConfig()
    files = [_read_file(path, options) for path in (paths if isinstance(paths, Sequence) else [paths])]
    if not files:
        raise InputError("no rule file is named.")
    if lack := _lacking_column(options, {header for file in files for header in file.headers}):
        raise InputError(f"{', '.join(file.source for file in files)}: {lack}")
    return combine(files, options)


def _lacking_column(options: TaxonomyConfig, headers: Collection[str]) -> str:
    """Words for the first column that the user named and no rule file has; empty if there is none."""
    for key, role in named_keys(options.columns, headers).items():
        if key not in headers:
            hint = suggest(key, headers) or " The roles of the items' columns are subject, text and labels."
            return f"no {key!r} column, which is named as the rules' {role.replace('_', ' ')}.{hint}"
    return ""


def _read_file(path: Location, options: TaxonomyConfig) -> RuleFile:
    if is_entailmentbank(path):
        return RuleFile.of(read_entailmentbank_rules(path))
    return _READERS.get(path.suffix.lower(), _read_text)(path, options)


def _read_text(path: Location, _: TaxonomyConfig) -> RuleFile:
    if file := _in_a_text_form(path):
        return file
    raise located(path, None, f"holds no rules in a known form.{_FORMS}")


def _text_of(path: Location) -> str:
    require_size(path, MAX_DOCUMENT_BYTES)
    return read_saved_text(path)


def _in_a_text_form(path: Location) -> RuleFile | None:
    text = _text_of(path)
    if is_yaml_rules(text):
        return read_yaml_rules(path, parse_yaml(text, path))
    lines = text.splitlines()
    if is_dimacs(lines):
        return RuleFile.of(read_dimacs(path, lines), is_written=False)
    taxonomy = label_studio.read(path, text) or taxonomy_in_lines(path, lines)
    return RuleFile(str(path), [taxonomy]) if taxonomy else None


def _read_tables(path: Location, options: TaxonomyConfig) -> RuleFile:
    try:
        return read_rule_tables(path, options)
    except NoRuleTable as error:
        if path.suffix.lower() in (".txt", ".tsv") and (file := _in_a_text_form(path)):
            return file
        if path.suffix.lower() == ".csv" and (taxonomy := lists.read_lines(path, _text_of(path).splitlines())):
            return RuleFile(str(path), [taxonomy])
        if lack := _lacking_column(options, error.headers):
            raise located(path, None, lack) from None
        raise InputError(f"{error}{_FORMS}") from None


def _read_yaml(path: Location, options: TaxonomyConfig) -> RuleFile:
    document = read_yaml(path)
    file = None if has_own_keys(document.content) else _as_document(path, document.content, options)
    return file or read_yaml_rules(path, document)


def _read_json(path: Location, options: TaxonomyConfig) -> RuleFile:
    document = read_saved_json(path)
    first = document[0] if isinstance(document, list) and document else document
    keys = first if isinstance(first, dict) else {}
    if isinstance(keys.get("links"), list) and first is document:
        return RuleFile.of(beliefbank_rules(path, document), is_written=False)
    if any(key in keys for key in ("@context", "@graph", "@id")):
        return _read_ontology(path, options)
    if isinstance(keys.get("rules"), list) and first is document:
        return read_yaml_rules(path, read_yaml(path))
    if file := _as_document(path, document, options):
        return file
    raise located(path, None, f"expected BeliefBank's constraint graph, a tree of classes or JSON-LD.{_FORMS}")


def _as_document(path: Location, content: Any, options: TaxonomyConfig) -> RuleFile | None:
    """A taxonomy in JSON or YAML, or a table whose rows are objects."""
    if taxonomy := documents.read(path, content, options.columns):
        named = {name_key(header) for header in (options.columns.name, options.columns.id) if header}
        return RuleFile(str(path), [taxonomy], headers=named)
    rows = documents.unwrapped(content)
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        return None
    try:
        is_json_table = rows is content and path.suffix.lower() == ".json"
        return read_rule_tables(path, options, None if is_json_table else rows)
    except NoRuleTable as error:
        raise InputError(f"{error}{_FORMS}") from None


def _read_xml(path: Location, options: TaxonomyConfig) -> RuleFile:
    taxonomy = label_studio.read(path, _text_of(path))
    return RuleFile(str(path), [taxonomy]) if taxonomy else _read_ontology(path, options)


def _read_ontology(path: Location, _: TaxonomyConfig) -> RuleFile:
    from loco_ray.rules.formats.ontology import read_ontology  # rdflib is slow to import.

    return RuleFile(str(path), [read_ontology(path)])


_READERS: dict[str, Callable[[Location, TaxonomyConfig], RuleFile]] = {
    ".xml": _read_xml,
    ".json": _read_json,
    **dict.fromkeys((".yaml", ".yml"), _read_yaml),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet"), _read_tables),
    **dict.fromkeys((*WORKBOOKS, *OTHER_SPREADSHEETS), _read_tables),
    **dict.fromkeys((".ttl", ".nt", ".rdf", ".rdfs", ".owl", ".owx", ".skos", ".jsonld"), _read_ontology),
}
