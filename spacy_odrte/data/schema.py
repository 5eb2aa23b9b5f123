"""A schema: the relations that a user wants, how each is said, and the types that it joins."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator
from spacy.tokens import Doc

from ..errors import UserError, logger
from .records import Fact, Record
from .triples import (
    ENTITIES_KEY,
    Row,
    has_triple_annotation,
    span_at,
    store_rows,
    stored_clusters,
    stored_rows,
    unplaced_triples,
)

# A relation is drafted as symmetric if this many of its triples, and this share, have a reverse.
MIN_REVERSED, MIN_REVERSED_SHARE = 4, 0.8

Strings = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or [])]


class Relation(BaseModel):
    """What a schema says about one relation. An empty list of types allows any type."""

    model_config = ConfigDict(extra="forbid")

    says: Strings = []
    head: Strings = []
    tail: Strings = []
    symmetric: bool = False

    @field_validator("says")
    @classmethod
    def _check_statements(cls, statements: list[str]) -> list[str]:
        if not all("{head}" in statement and "{tail}" in statement for statement in statements):
            raise ValueError("Each statement should hold {head} and {tail}")
        return statements

    def joins(self, head: str, tail: str) -> bool:
        """Whether entities of these types may be related. An unknown type, "", always may."""
        orders = [(head, tail), (tail, head)] if self.symmetric else [(head, tail)]
        return any(_fits(first, self.head) and _fits(second, self.tail) for first, second in orders)


def _fits(label: str, types: list[str]) -> bool:
    return not (label and types) or label.casefold() in map(str.casefold, types)


class RelationSchema(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    relations: dict[str, Relation] = Field(min_length=1)

    @field_validator("relations", mode="before")
    @classmethod
    def _allow_bare_names(cls, value: Any) -> Any:
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            value = dict.fromkeys(value)
        return {name: v or {} for name, v in value.items()} if isinstance(value, dict) else value

    @classmethod
    def draft(cls, records: Iterable[Record]) -> Self:
        """Describe the relations of annotated data, for a person to edit."""
        facts = defaultdict[str, list[tuple[int, Fact]]](list)
        for index, record in enumerate(records):
            for fact in record.facts or ():
                facts[fact.relation].append((index, fact))
        return cls(relations={name: _draft(name, facts[name]) for name in sorted(facts)})

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def check_model(self, relations: Sequence[str], types: Sequence[str] | None) -> None:
        """Refuse a schema whose names would silently rule out what a model finds.

        `types` is None if the entities' types are the user's own.
        """
        missing = [name for name in self.relations if name not in relations]
        if len(missing) == len(self.relations):
            raise UserError(f"The model has none of the schema's relations, only {[*relations]}.")
        if missing:
            logger.warning("The model has not learned the schema's relations %s.", missing)
        for name in (name for name in self.relations if name in relations and types is not None):
            for allowed in filter(None, (self.relations[name].head, self.relations[name].tail)):
                if not any(_fits(label, allowed) for label in types or ()):
                    raise UserError(
                        f"The schema's relation {name!r} needs an entity of the types {allowed}, "
                        f"but the model knows only {[*(types or ())]}. Correct or remove them."
                    )

    def allows(self, head: str, relation: str, tail: str) -> bool:
        """Whether the schema has this relation between entities of these types."""
        return relation in self.relations and self.relations[relation].joins(head, tail)

    def with_reverses(self, rows: Iterable[Row]) -> list[Row]:
        """Add the other direction of each symmetric triple. Both get the higher score."""
        best: dict[tuple, Row] = {}
        for row in rows:
            is_symmetric = row.relation in self.relations and self.relations[row.relation].symmetric
            for each in (row, row.reversed()) if is_symmetric else (row,):
                key = (
                    each.head[:2],
                    each.relation,
                    each.tail[:2],
                    each.head_cluster,
                    each.tail_cluster,
                )
                if key not in best or (each.score or 0) > (best[key].score or 0):
                    best[key] = each
        return list(best.values())

    def violations(self, record: Record) -> Iterator[tuple[str, Fact]]:
        """Yield the gold triples that the schema rules out, each with its kind of finding."""
        for fact in record.facts or ():
            if not self.allows(fact.head.label, fact.relation, fact.tail.label):
                yield "wrong_types" if fact.relation in self.relations else "not_in_schema", fact

    def conform(self, gold: Doc) -> None:
        """Make a gold document obey the schema.

        A triple that is ruled out is removed, but its entities stay. A symmetric triple gains its
        reverse, and an entity without a type gets the one that its relation demands.
        """
        if not has_triple_annotation(gold):
            return
        rows = stored_rows(gold)
        kept = [row for row in rows if self.allows(row.head_label, row.relation, row.tail_label)]
        if len(kept) < len(rows):
            ends = [span_at(gold, *end) for row in rows for end in (row.head, row.tail)]
            gold.spans[ENTITIES_KEY] = [*gold.spans.get(ENTITIES_KEY, gold.ents), *ends]
        unplaced = [strings for strings in unplaced_triples(gold) if strings[1] in self.relations]
        store_rows(
            gold, self.with_reverses(map(self._typed, kept)), unplaced, stored_clusters(gold)
        )

    def add_reverses(self, gold: Doc) -> None:
        """Give a gold document both directions of each symmetric triple, as predictions have."""
        if has_triple_annotation(gold):
            rows = self.with_reverses(stored_rows(gold))
            store_rows(gold, rows, unplaced_triples(gold), stored_clusters(gold))

    def _typed(self, row: Row) -> Row:
        relation = self.relations[row.relation]
        if relation.symmetric and relation.head != relation.tail:
            return row
        head, tail = (
            types[0] if len(types) == 1 else "" for types in (relation.head, relation.tail)
        )
        return row._replace(head_label=row.head_label or head, tail_label=row.tail_label or tail)


def _draft(name: str, facts: list[tuple[int, Fact]]) -> Relation:
    pairs = {(text, fact.head.text, fact.tail.text) for text, fact in facts}
    reversed_count = sum(head != tail and (text, tail, head) in pairs for text, head, tail in pairs)
    return Relation(
        says=[f"{{head}} {name.replace('_', ' ').lower()} {{tail}}."],
        head=sorted({fact.head.label for _, fact in facts} - {""}),
        tail=sorted({fact.tail.label for _, fact in facts} - {""}),
        symmetric=reversed_count >= max(MIN_REVERSED, MIN_REVERSED_SHARE * len(pairs)),
    )
