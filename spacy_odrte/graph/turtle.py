"""Writing the graph as RDF Turtle, with an `rdf:Statement` for each edge's score and source."""

from collections.abc import Iterable
from functools import cache
from typing import BinaryIO
from urllib.parse import quote

from rdflib import RDF, RDFS, BNode, Graph, Literal, Namespace, URIRef
from rdflib.namespace import NamespaceManager

from ..data.records import Record
from .building import graph_of

ODRTE = Namespace("urn:odrte:term:")


class _OwnPrefixes(NamespaceManager):
    """Stops rdflib from inventing prefixes, which may end inside a percent escape."""

    def compute_qname(self, uri: str, generate: bool = True) -> tuple[str, URIRef, str]:
        return super().compute_qname(uri, generate=False)


def write(records: Iterable[Record], stream: BinaryIO) -> None:
    graph, rdf = graph_of(records), Graph(store="SimpleMemory")
    rdf.namespace_manager = _OwnPrefixes(rdf, "core")
    rdf.bind("odrte", ODRTE)
    for kind in ("entity", "relation", "type"):
        rdf.bind(kind, f"urn:odrte:{kind}:")

    @cache
    def resource(kind: str, name: str) -> URIRef:
        iri = URIRef(f"urn:odrte:{kind}:{quote(name, safe='')}")
        rdf.add((iri, RDFS.label, Literal(name)))
        return iri

    for name, values in graph.nodes(data=True):
        if label := values.get("type"):
            rdf.add((resource("entity", name), RDF.type, resource("type", label)))
    for head, tail, key, values in graph.edges(keys=True, data=True):
        relation = resource("relation", values.pop("relation"))
        triple = resource("entity", head), relation, resource("entity", tail)
        rdf.add(triple)
        about = {RDF.type: RDF.Statement, **{ODRTE[k]: Literal(v) for k, v in values.items()}}
        parts = zip((RDF.subject, RDF.predicate, RDF.object), triple, strict=True)
        for predicate, value in (*parts, *about.items()):
            rdf.add((BNode(f"s{key}"), predicate, value))
    rdf.serialize(stream, format="turtle", encoding="utf-8")
