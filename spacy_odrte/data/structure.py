"""A record's `clusters` and `sentence_starts`, and a triple's `evidence`, as character offsets.

Users' files may have keys of these names with another meaning. Such a value is not read, and
passes through like any other key.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, StrictInt, StrictStr, TypeAdapter, ValidationError

from .triples import Cluster, Offsets, Place, trimmed

_Pair = tuple[StrictInt, StrictInt]
_Cluster = Annotated[list[_Pair | tuple[StrictInt, StrictInt, StrictStr]], Field(min_length=1)]
_CLUSTERS = TypeAdapter(list[_Cluster])
_STARTS = TypeAdapter(list[StrictInt])
_STRETCHES = TypeAdapter(list[_Pair])


def _read(adapter: TypeAdapter, value: Any) -> Any:
    """Return the value if it has the expected shape, or None. In a spreadsheet it is JSON text."""
    if value is None:
        return None
    try:
        return (adapter.validate_json if isinstance(value, str) else adapter.validate_python)(value)
    except ValidationError:
        return None


def _place(place: Sequence[Any], text: str) -> Place:
    start, end, *label = place
    found = text[start:end]
    if not 0 <= start < end <= len(text) or not found.strip():
        raise ValueError(f"{start} to {end} are not words among the text's {len(text)} characters")
    return *trimmed(found, start), "".join(label)


def checked_clusters(fields: dict[str, Any], text: str) -> list[Cluster] | None:
    """Read the `clusters` key, raising ValueError if its offsets do not fit the text."""
    if (clusters := _read(_CLUSTERS, fields.get("clusters"))) is None:
        return None
    places = ([_place(place, text) for place in cluster] for cluster in clusters)
    return [sorted({place[:2]: place for place in reversed(own)}.values()) for own in places]


def clusters_in(fields: dict[str, Any], text: str) -> list[Cluster] | None:
    with suppress(ValueError):
        return checked_clusters(fields, text)
    return None


def with_clusters(fields: dict[str, Any], text: str, clusters: Sequence[Cluster]) -> dict[str, Any]:
    """Set the `clusters` key. An old value with another meaning moves to "other clusters"."""
    if fields.get("clusters") is not None and clusters_in(fields, text) is None:
        fields = fields | {"other clusters": fields["clusters"]}
    return fields | {"clusters": [[list(p if p[2] else p[:2]) for p in own] for own in clusters]}


def sentence_starts_in(fields: dict[str, Any], text: str) -> list[int] | None:
    starts = _read(_STARTS, fields.get("sentence_starts"))
    return sorted(starts) if starts and all(0 <= at < len(text) for at in starts) else None


def evidence_in(value: Any, text: str) -> tuple[Offsets, ...] | None:
    with suppress(ValueError):
        if (stretches := _read(_STRETCHES, value)) is not None:
            return tuple(_place(stretch, text)[:2] for stretch in stretches)
    return None
