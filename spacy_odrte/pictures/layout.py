"""Placing a graph so that no two labels overlap.

Nodes stand in columns, by their distance from the best-connected one. Each edge has a lane of its
own, just left of its later node, that carries its label. A force-directed layout leaves labels
wherever they fall.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple
from unicodedata import east_asian_width

import networkx

MAX_NODES = 150
MAX_LABEL_LENGTH = 32
# In pixels. A character is 12px monospace, whose width is known without the font.
CHARACTER, PADDING, LANE, BEND, JOIN, MARGIN = 7.3, 8, 26, 44, 14, 14


@dataclass
class Node:
    name: str
    type: str
    column: int
    x: float = 0.0
    y: float = 0.0
    lane_count: int = 0
    children: list["Node"] = field(default_factory=list)

    @property
    def width(self) -> float:
        return width_of(self.name) + 2 * PADDING

    def lane_y(self, lane: int) -> float:
        return self.y + (lane - (self.lane_count - 1) / 2) * LANE


class Edge(NamedTuple):
    path: str
    arrow: str
    x: float
    y: float
    relation: str
    tip: str
    is_within_column: bool


class Drawing(NamedTuple):
    width: float
    height: float
    nodes: list[Node]
    edges: list[Edge]


class Link(NamedTuple):
    """An edge from its earlier node to its later one, which may be against its direction."""

    earlier: Node
    later: Node
    is_forward: bool
    earlier_lane: int | None  # only within a column
    later_lane: int
    relation: str
    tip: str


def shorten(label: str) -> str:
    return label if len(label) <= MAX_LABEL_LENGTH else label[: MAX_LABEL_LENGTH - 1] + "…"


def width_of(label: str) -> float:
    return CHARACTER * sum(1 + (east_asian_width(char) in "WF") for char in shorten(label))


def draw(graph: networkx.MultiDiGraph) -> Iterator[Drawing]:
    """One drawing for each connected part, largest first, of at most `MAX_NODES` nodes in all."""
    ranked = sorted(graph, key=lambda name: (-graph.degree(name), -graph.out_degree(name)))
    neighbours: networkx.Graph = networkx.Graph(graph.edges())
    seen: set[str] = set()
    for root in ranked:
        if root not in seen and len(seen) < MAX_NODES - 1:
            nodes = {root: Node(root, graph.nodes[root].get("type", ""), 0)}
            for parent, name in networkx.bfs_edges(neighbours, root):
                if len(seen) + len(nodes) == MAX_NODES:
                    break
                nodes[name] = Node(
                    name, graph.nodes[name].get("type", ""), nodes[parent].column + 1
                )
                nodes[parent].children.append(nodes[name])
            seen.update(nodes)
            yield _draw_part(nodes[root], [*nodes.values()], [*_links(graph, nodes)])


def _links(graph: networkx.MultiDiGraph, nodes: dict[str, Node]) -> Iterator[Link]:
    """A triple that several texts state is drawn once."""
    scores = defaultdict(list)
    for head, tail, values in graph.edges(nodes, data=True):
        if tail in nodes:
            scores[head, values["relation"], tail].append(values.get("score"))

    def new_lane(node: Node) -> int:
        node.lane_count += 1
        return node.lane_count - 1

    for (head, relation, tail), triple_scores in scores.items():
        is_forward = nodes[head].column <= nodes[tail].column
        earlier, later = (nodes[name] for name in ((head, tail) if is_forward else (tail, head)))
        lane = new_lane(earlier) if earlier.column == later.column else None
        best = max(filter(None, triple_scores), default=None)
        tip = f"{head} → {relation} → {tail}" + (f", {best:.2f}" if best else "")
        tip += f", in {len(triple_scores)} texts" if len(triple_scores) > 1 else ""
        yield Link(earlier, later, is_forward, lane, new_lane(later), relation, tip)


def _draw_part(root: Node, nodes: list[Node], links: list[Link]) -> Drawing:
    columns = range(nodes[-1].column + 1)
    lanes = [
        max((width_of(k.relation) + 2 * JOIN for k in links if k.later.column == c), default=0)
        for c in columns
    ]
    gaps = [lane and lane + BEND + JOIN for lane in lanes]
    widths = [max(node.width for node in nodes if node.column == c) for c in columns]
    lefts = [
        *accumulate((gap + width for gap, width in zip(gaps, widths, strict=True)), initial=MARGIN)
    ]
    for node in nodes:
        node.x = lefts[node.column] + gaps[node.column]
    _stack(root, MARGIN)
    edges = [_edge(link, lanes[link.later.column]) for link in links]
    return Drawing(lefts[-1] + MARGIN, _height(root) + 2 * MARGIN, nodes, edges)


def _height(node: Node) -> float:
    return max(LANE * max(1, node.lane_count), sum(map(_height, node.children)))


def _stack(node: Node, top: float) -> None:
    node.y = top + _height(node) / 2
    top = node.y - sum(map(_height, node.children)) / 2
    for child in node.children:
        _stack(child, top)
        top += _height(child)


def _edge(link: Link, lane_width: float) -> Edge:
    earlier, later = link.earlier, link.later
    end, y = later.x - JOIN, later.lane_y(link.later_lane)
    start = end - lane_width
    if link.earlier_lane is None:
        middle, level = start - BEND / 2, earlier.y
        path = f"M{earlier.x + earlier.width:.0f} {level:.0f}H{start - BEND:.0f}"
    else:
        middle, level = start - BEND * 0.7, earlier.lane_y(link.earlier_lane)
        path = f"M{earlier.x:.0f} {earlier.y:.0f}L{end:.0f} {level:.0f}H{start:.0f}"
    path += f"C{middle:.0f} {level:.0f} {middle:.0f} {y:.0f} {start:.0f} {y:.0f}"
    path += f"H{end:.0f}L{later.x:.0f} {later.y:.0f}"
    arrow = f"M{end:.0f} {y:.0f}l-8 -4v8z" if link.is_forward else f"M{start:.0f} {y:.0f}l8 -4v8z"
    return Edge(
        path, arrow, (start + end) / 2, y, link.relation, link.tip, earlier.column == later.column
    )
