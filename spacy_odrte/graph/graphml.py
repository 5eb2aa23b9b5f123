"""Writing the graph as GraphML."""

from collections.abc import Iterable
from typing import BinaryIO

import networkx

from ..data.records import Record
from .building import graph_of


def write(records: Iterable[Record], stream: BinaryIO) -> None:
    graph = graph_of(records)
    # Graph tools show the attribute "label".
    for name, attributes in graph.nodes(data=True):
        attributes["label"] = name
    for _, _, attributes in graph.edges(data=True):
        attributes["label"] = attributes["relation"]
    networkx.write_graphml_xml(graph, stream)
