"""The CasRel format of WebNLG and NYT: `triple_list` holds [head, relation, tail] strings."""

from typing import Any

from ...data.records import Fact, Mention, Record
from ..native import Name, NativeText
from ..placing import place_facts


class CasrelRecord(NativeText):
    triple_list: list[tuple[Name, Name, Name]]


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = CasrelRecord.model_validate(value)
    facts = [Fact(Mention(h), relation, Mention(t)) for h, relation, t in parsed.triple_list]
    occurrences = place_facts(parsed.text, facts, [])
    return Record(place, parsed.text, facts, [], parsed.other_keys(value), occurrences)
