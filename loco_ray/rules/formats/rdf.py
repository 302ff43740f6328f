"""Parses Turtle, N-Triples, RDF/XML and JSON-LD from the file's own bytes: nothing that it points to is fetched."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.parsers import expat

from rdflib import Dataset, Graph
from rdflib.plugins.parsers.jsonld import to_rdf
from rdflib.plugins.parsers.notation3 import BadSyntax

from loco_ray.errors import InputError, located
from loco_ray.io.files import read_bytes
from loco_ray.io.jsontext import read_saved_json
from loco_ray.io.storage import Location
from loco_ray.io.text import MAX_DOCUMENT_BYTES, read_saved_text, require_size

_BASE = "urn:file:/"  # For relative IRIs, which would otherwise depend on the working directory.
_XML = re.compile(r"\s*<(\?xml|!|[\w:]+\s+[\w:]+\s*=)")
_RESAVE = "Save it as Turtle or RDF/XML."


def read_graph(path: Location) -> Graph:
    require_size(path, MAX_DOCUMENT_BYTES)
    if path.suffix.lower() in (".jsonld", ".json"):
        return _read_json_ld(path)
    data = read_bytes(path)
    opening = re.sub(rb"[^\t\n -~]", b"", data[:4096]).decode()  # The same in any encoding.
    is_xml = bool(_XML.match(opening) or re.search(rb"</[\w:]+>\s*\Z", data[-200:]))
    if is_xml:
        _require_plain_rdf_xml(path, data)
    text = data if is_xml else re.sub(r"\r(?!\n)", "\n", read_saved_text(path)) + "\n"
    with _rdflib_quiet():
        try:
            return Graph().parse(data=text, format="xml" if is_xml else "turtle", publicID=_BASE)
        except BadSyntax as error:
            why = re.search(r"Bad syntax \((.*?)\) at \^", str(error), re.DOTALL)
            raise located(path, error.lines + 1, f"not valid Turtle: {why[1] if why else 'bad syntax'}.") from None
        except Exception as error:  # rdflib's parsers fail on damaged text with an error of any kind.
            cause = ascii(str(error)[:200])[1:-1]
            raise located(path, None, f"not valid {'RDF/XML' if is_xml else 'Turtle'}: {cause}.") from None


def _read_json_ld(path: Location) -> Graph:
    document = read_saved_json(path)
    if (address := next(_outside_contexts(document), None)) is not None:
        cause = f"JSON-LD is not read with a context from elsewhere ({address[:100]!r}). Put the context in the file."
        raise located(path, None, cause)
    graph = Graph()
    with _rdflib_quiet():
        try:
            dataset = Dataset()
            to_rdf(document, dataset, base=_BASE)
            for subject, relation, target, _ in dataset.quads():
                graph.add((subject, relation, target))
        except Exception as error:  # As for Turtle.
            raise located(path, None, f"not valid JSON-LD: {ascii(str(error)[:200])[1:-1]}.") from None
    return graph


def _outside_contexts(document: Any) -> Iterator[str]:
    """What rdflib would fetch: any text that stands for a context, at any depth."""
    waiting = [(document, False)]
    while waiting:
        value, is_context = waiting.pop()
        if isinstance(value, dict):
            waiting += [(inner, key in ("@context", "@import")) for key, inner in value.items()]
        elif isinstance(value, list):
            waiting += [(item, is_context) for item in value]
        elif is_context and value is not None:
            yield str(value)


def _require_plain_rdf_xml(path: Location, data: bytes) -> None:
    """Refuses OWL/XML, and any entity that names a file or multiplies others. One for a namespace is usual."""
    parser = expat.ParserCreate(namespace_separator=" ")

    def entity(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if value is None or is_parameter or len(value) > 1000 or value.count("&") > 1:
            cause = f"the XML entity {name!r} is more than a short text of its own, and is not expanded."
            raise located(path, parser.CurrentLineNumber, cause)

    def root(name: str, _: object) -> None:
        if name == "http://www.w3.org/2002/07/owl# Ontology":
            raise located(path, None, f"OWL/XML is not read. {_RESAVE}")
        parser.StartElementHandler = None

    parser.EntityDeclHandler, parser.StartElementHandler = entity, root
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise located(path, error.lineno, f"not valid XML: {expat.ErrorString(error.code)}.") from None
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise located(path, 1, f"not valid XML: {error}.") from None


@contextmanager
def _rdflib_quiet() -> Iterator[None]:
    """Silences rdflib, which logs a traceback for each ill-typed literal."""
    logger = logging.getLogger("rdflib")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
