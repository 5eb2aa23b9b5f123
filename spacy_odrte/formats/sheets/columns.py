"""Finding which column of a table holds the text, the head, the relation and the tail."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...errors import UserError, logger
from ..options import ReadOptions

# The usual headings of each role, best first, in lower case and without spaces or punctuation.
HEADINGS = {
    "text": ("text", "sentence", "context", "passage"),
    "head": ("head", "subject", "subj", "entity1", "e1", "arg1", "source", "term1"),
    "relation": ("relation", "predicate", "relationship", "rel", "label"),
    "tail": ("tail", "object", "obj", "entity2", "e2", "arg2", "target", "term2"),
    "score": ("score",),
    "no_triples": ("notriples",),
}
# What may follow a heading: "subject name" holds the head, and "subject type" its label.
_ENTITY_ENDINGS: dict[str, tuple[str, ...]] = {
    "": ("", "s", "text", "name", "entity"),
    "_label": ("label", "type"),
    "_start": ("start", "startchar", "startoffset", "begin", "offset"),
    "_end": ("end", "endchar", "endoffset"),
}
_ENDINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "text": {"": ("", "s")},
    "head": _ENTITY_ENDINGS,
    "tail": _ENTITY_ENDINGS,
    "relation": {"": ("", "s", "name", "type", "label")},
}
REQUIRED = "text", "head", "relation", "tail"
ADVICE = "name the columns, as in --column text=Sentence --column head=Person."
# A column is not believed to hold entities if fewer of its cells than this are in their text.
MIN_SHARE_IN_TEXT = 0.2
ROWS_COMPARED = 200

Roles = dict[str, str]  # the column that plays each role


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower() or heading.strip()


def named_text(columns: Iterable[str], options: ReadOptions) -> str | None:
    """Return the column that the user named as the text, if it is there."""
    heading = dict(options.columns).get("text")
    return (
        next((each for each in columns if plain(each) == plain(heading)), None) if heading else None
    )


def _candidates(columns: Iterable[str], options: ReadOptions) -> dict[str, list[Roles]]:
    """For each role, the columns that its headings name, with those of its label and offsets."""
    named = {role: plain(heading) for role, heading in options.columns}
    by_heading = {plain(column): column for column in reversed(list(columns))}
    if not by_heading.keys() >= set(named.values()):
        return {}
    chosen = {role: by_heading[heading] for role, heading in named.items()}
    free = {heading: each for heading, each in by_heading.items() if heading not in named.values()}
    candidates: dict[str, list[Roles]] = {}
    for role, headings in HEADINGS.items():
        for heading in [named[role]] if role in named else headings:
            found = {
                role + part: free[heading + ending]
                for part, endings in _ENDINGS.get(role, {"": ("",)}).items()
                for ending in reversed(endings)
                if heading + ending in free
            } | chosen
            if role in found:
                candidates.setdefault(role, []).append(found)
    return candidates


def has_triple_columns(columns: Iterable[str], options: ReadOptions) -> bool:
    return _candidates(columns, options).keys() >= {*REQUIRED}


def text_columns(columns: Sequence[str], options: ReadOptions) -> set[str | None]:
    """Return the columns that are read as text: the text itself, and a triple's parts."""
    candidates = _candidates(columns, options) if has_triple_columns(columns, options) else {}
    parts = (column for own in candidates.values() for roles in own for column in roles.values())
    return {"text", named_text(columns, options), *parts}


def is_triple_row(value: Mapping[str, Any], options: ReadOptions) -> bool:
    """Whether a JSON or Parquet record is laid out like a spreadsheet's row."""
    flat = [key for key, item in value.items() if not isinstance(item, list | dict)]
    return len(flat) >= len(REQUIRED) and has_triple_columns(flat, options)


def choose_roles(rows: Sequence[Mapping[str, str]], name: str, options: ReadOptions) -> Roles:
    """Choose the column for each role.

    A heading can mislead: "subject" may be a topic, and "e1" an end offset. So the head and the
    tail are the columns whose cells are most often found in the text.
    """
    columns = list(dict.fromkeys(column for row in rows for column in row))
    candidates, roles = _candidates(columns, options), dict[str, str]()
    for role, own in candidates.items():
        best = own[0]
        if role in ("head", "tail") and role not in dict(options.columns):
            shares = [_share_in_text(rows, each[role], roles["text"]) for each in own]
            best = own[shares.index(max(shares))]
            if max(shares) < MIN_SHARE_IN_TEXT and plain(best[role]) != role:
                raise UserError(
                    f"{name}: the column {best[role]!r} was taken for the {role}, but its cells "
                    f"are not in the text. To say which is which, {ADVICE}"
                )
        roles |= best
    taken = {column.lower() for column in roles.values()}
    for column in columns:
        # A repeated heading has its column's number in front.
        heading = re.sub(r"^#\d+", "", column)
        if heading.lower() in taken and column not in roles.values():
            raise UserError(f"{name}: two columns are headed {heading!r}. Put one triple in a row.")
    if others := [f"{roles[role]!r} as {role}" for role in REQUIRED if roles[role].lower() != role]:
        logger.info("%s: reading the column %s.", name, ", ".join(others))
    return roles


def _share_in_text(rows: Sequence[Mapping[str, str]], column: str, text_column: str) -> float:
    pairs = ((plain(row.get(column, "")), row.get(text_column, "")) for row in rows)
    filled = [(cell, text) for cell, text in pairs if cell.isalnum() and text.strip()]
    found = [cell in plain(text) for cell, text in filled[:ROWS_COMPARED]]
    # An empty column does no harm, but any column with entities is better.
    return sum(found) / len(found) if found else MIN_SHARE_IN_TEXT
