"""A record's `clusters` and `sentence_starts`, and a triple's `evidence`, as character offsets.

Users' files may have keys of these names with another meaning. Such a value is not read, and
passes through like any other key.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import Field, StrictInt, StrictStr, TypeAdapter, ValidationError

from ..triples import Cluster, Offsets

_Pair = tuple[StrictInt, StrictInt]
_Cluster = Annotated[list[_Pair | tuple[StrictInt, StrictInt, StrictStr]], Field(min_length=1)]
_CLUSTERS = TypeAdapter(list[_Cluster])
_STARTS = TypeAdapter(list[StrictInt])
_STRETCHES = TypeAdapter(list[_Pair])


def _read(adapter: TypeAdapter, value: Any) -> Any:
    """A spreadsheet's cell holds it as JSON."""
    if value is None:
        return None
    try:
        return (adapter.validate_json if isinstance(value, str) else adapter.validate_python)(value)
    except ValidationError:
        return None


def _all_fit(stretches: Iterable[Sequence[Any]], text: str) -> bool:
    return all(
        0 <= start < end <= len(text) and not (text[start].isspace() or text[end - 1].isspace())
        for start, end, *_ in stretches
    )


def clusters_in(fields: dict[str, Any], text: str) -> list[Cluster] | None:
    clusters = _read(_CLUSTERS, fields.get("clusters"))
    if clusters is None or not all(_all_fit(cluster, text) for cluster in clusters):
        return None
    return [
        sorted({(a, b): (a, b, "".join(label)) for a, b, *label in reversed(cluster)}.values())
        for cluster in clusters
    ]


def with_clusters(fields: dict[str, Any], text: str, clusters: Sequence[Cluster]) -> dict[str, Any]:
    """A value that this replaces and that meant something else is kept, under another key."""
    if "clusters" in fields and clusters_in(fields, text) is None:
        fields = fields | {"other clusters": fields["clusters"]}
    return fields | {"clusters": [[list(p if p[2] else p[:2]) for p in own] for own in clusters]}


def sentence_starts_in(fields: dict[str, Any], text: str) -> list[int] | None:
    starts = _read(_STARTS, fields.get("sentence_starts"))
    return sorted(starts) if starts and all(0 <= at < len(text) for at in starts) else None


def evidence_in(value: Any, text: str) -> tuple[Offsets, ...] | None:
    stretches = _read(_STRETCHES, value)
    return tuple(stretches) if stretches is not None and _all_fit(stretches, text) else None
