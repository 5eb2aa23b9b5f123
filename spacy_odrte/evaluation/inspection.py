"""What is in a data set, and what is wrong with it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy
from spacy.language import Language
from spacy.training import Example

from ..data.records import Record
from ..data.schema import RelationSchema
from ..data.triples import PartialSpan
from ..errors import UserError, logger
from ..formats.corpus import example_of, none_annotated
from ..formats.findings import KINDS, Findings
from ..formats.options import DEFAULT_OPTIONS, ReadOptions
from ..formats.reading import read_annotated
from ..formats.schema_file import write_schema
from ..pipes.annotation import Annotation, window_for_triples
from ..scoring.analysis import overlap_patterns
from ..scoring.matching import TripleStrings
from ..text.windows import cut_windows

RARE_BELOW = 10
# Shorter labels, and ones that differ in a digit, are often one letter apart on purpose.
MIN_TYPO_LENGTH = 5
# A relation's absence is suspect where the rest of the data predicts this many texts with it.
MIN_EXPECTED_TEXTS = 12
MAX_INSIDE_TOKEN_SHARE = 0.5


def inspect(
    path: Path,
    nlp: Language,
    dev_path: Path | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    schema: RelationSchema | None = None,
    draft_path: Path | None = None,
) -> dict[str, Any]:
    """Describe a data set: its counts and lengths, and each finding with its first example.

    With `draft_path`, it also writes a schema of the data there.
    """
    findings = Findings()
    everything = list(read_annotated(path, nlp.vocab, options, findings=findings))
    if not (records := _annotated(everything)):
        logger.warning("%s", none_annotated(path, len(everything)))
    annotations = [Annotation.of(example_of(record, nlp)) for record in records]
    window, relations = window_for_triples(annotations), _relations(records)
    triples = list(map(_triples, records))
    kinds = ("with triples" if own else "with no triple" for own in triples)
    report: dict[str, Any] = {
        "texts": dict(Counter(kinds) + Counter({"not annotated": len(everything) - len(records)})),
        "relations": dict(relations.most_common()),
        "entity_types": dict(_types(records).most_common()),
        "patterns": dict(
            Counter(p for own in triples for p in overlap_patterns(own)).most_common()
        ),
        "lengths": _lengths(annotations),
        "best_recall": _best_recall(records, annotations, window, relations, findings),
    }
    _check_labels(records, findings)
    _check_schema(records, schema, findings)
    if draft_path is not None:
        if not relations:
            raise UserError(f"{path}: it has no triple to draft a schema from.")
        write_schema(RelationSchema.draft(records), draft_path)
    if dev_path is not None:
        dev = _annotated(read_annotated(dev_path, nlp.vocab, options, findings=findings))
        annotations = [Annotation.of(example_of(record, nlp)) for record in dev]
        report["dev_best_recall"] = _best_recall(dev, annotations, window, relations, findings)
        _check_split(records, dev, findings)
    report["findings"] = {
        kind: {"count": findings.counts[kind], "example": findings.examples.get(kind)}
        for kind in KINDS
    }
    return report


def check_before_training(
    records: list[Record], examples: list[Example], dev: list[Record], schema: RelationSchema | None
) -> None:
    """Log the findings that only a whole data set shows. The component reports the others."""
    findings = Findings()
    _check_labels(_annotated(records), findings)
    _check_split(_annotated(records), _annotated(dev), findings)
    _check_schema(records, schema, findings)
    findings.log()
    triples = [triple for example in examples for triple in example.reference._.triples]
    in_schema = (
        sum(len(record.facts or ()) for record in records) - findings.counts["not_in_schema"]
    )
    if schema is not None and 2 * findings.counts["wrong_types"] >= in_schema:
        raise UserError(
            "The schema rules out most of the triples. Use the data's own names: its relations are "
            f"{[*_relations(records)]}, and its entity types are {[*_types(records)]}."
        )
    cut = [t for t in triples if isinstance(t.head, PartialSpan) or isinstance(t.tail, PartialSpan)]
    if len(cut) > MAX_INSIDE_TOKEN_SHARE * len(triples):
        raise UserError(
            f"{len(cut)} of {len(triples)} triples have an entity that begins or ends inside a "
            f"token, such as ({cut[0].head.text!r}, {cut[0].tail.text!r}), and cannot be learned. "
            "Give the texts' language with --lang, such as --lang zh, or correct the offsets."
        )


def _annotated(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.facts is not None]


def _triples(record: Record) -> set[TripleStrings]:
    return {fact.strings for fact in record.facts or ()}


def _relations(records: list[Record]) -> Counter[str]:
    return Counter(relation for each in records for _, relation, _ in sorted(_triples(each)))


def _types(records: list[Record]) -> Counter[str]:
    return Counter(m.label for record in records for m in record.mentions if m.label)


def _lengths(annotations: list[Annotation]) -> dict[str, dict[str, int]]:
    """Summarize the lengths of texts, entities and triples, in tokens."""
    lengths = {
        "text": [len(each.words) for each in annotations],
        "entity": [m.last - m.first + 1 for each in annotations for m in each.entities.mentions],
        "triple": [last - first + 1 for each in annotations for first, last in each.extents()],
    }
    shares = {"median": 0.5, "99%": 0.99, "longest": 1.0}
    return {
        name: {
            key: int(numpy.quantile(own, share, method="higher")) for key, share in shares.items()
        }
        for name, own in lengths.items()
        if own
    }


def _best_recall(
    records: list[Record],
    annotations: list[Annotation],
    window: dict[str, int],
    relations: Counter[str],
    findings: Findings,
) -> float | None:
    """Return the share of triples that a perfect model could find, and count the others."""
    reachable = total = 0
    for record, annotation in zip(records, annotations, strict=True):
        note = partial(findings.add, place=record.place)
        for string, places in record.occurrences.items():
            if len(places) > 1:
                note("ambiguous", string)
            if places and record.text[slice(*places[0])] != string:
                note("respelled", string)
        missing = [f.strings for f in record.facts or () if None in (f.head.start, f.tail.start)]
        far_facts = set(annotation.out_of_reach(cut_windows(annotation.words, 0, **window)))
        too_far = [fact.strings for fact in annotation.facts if fact in far_facts]
        inside_token = (Counter(annotation.unaligned) - Counter(missing)).elements()
        findings.check_triples(record)
        for kind, lost in (("inside_token", inside_token), ("too_far", too_far)):
            for strings in lost:
                note(kind, strings)
        found = {fact.strings for fact in annotation.facts if fact not in far_facts} & _triples(
            record
        )
        reachable += sum(relation in relations for _, relation, _ in found)
        total += len(_triples(record))
    return reachable / total if total else None


def _check_labels(records: list[Record], findings: Findings) -> None:
    relations = _relations(records)
    latest_first = records[::-1]
    places = {m.label: record.place for record in latest_first for m in record.mentions}
    places |= {f.relation: record.place for record in latest_first for f in record.facts or ()}
    for relation, number in reversed(relations.most_common()):
        if number < RARE_BELOW:
            findings.add("rare", relation, places[relation])
    for labels in (relations, _types(records)):
        for common, rarer in _near_duplicates([label for label, _ in labels.most_common()]):
            findings.add("near_duplicate", (common, rarer), places[rarer])
    _check_coverage(records, findings)
    versions: defaultdict[str, set[frozenset]] = defaultdict(set)
    for record in records:
        own, triples = versions[_plain(record.text)], frozenset(_triples(record))
        if len(own) == 1 and triples not in own:
            findings.add("conflicting", record.text, record.place)
        own.add(triples)


def _check_schema(records: list[Record], schema: RelationSchema | None, findings: Findings) -> None:
    for record in records:
        for kind, fact in schema.violations(record) if schema else ():
            findings.add(kind, fact.strings, record.place)


def _check_coverage(records: list[Record], findings: Findings) -> None:
    """Find relations that are suspiciously absent from a file, or from the data's start or end."""
    files = defaultdict[str, list[int]](list)
    for index, record in enumerate(records):
        files[record.place.rpartition(", ")[0]].append(index)
    texts_with = defaultdict[str, list[int]](list)
    for index, record in enumerate(records):
        for relation in sorted({fact.relation for fact in record.facts or ()}):
            texts_with[relation].append(index)
    for relation, indices in texts_with.items():
        present = set(indices)
        parts = [part for part in files.values() if present.isdisjoint(part)]
        for part in (*parts, range(indices[0]), range(indices[-1] + 1, len(records))):
            # The texts that would be taken for negatives, and how many should have had it.
            silent = [i for i in part if records[i].annotated_for is None]
            if len(silent) * len(indices) / (len(records) - len(part)) >= MIN_EXPECTED_TEXTS:
                findings.add("partial", relation, records[silent[0]].place)
                break


def _near_duplicates(labels: list[str]) -> Iterator[tuple[str, str]]:
    """Find pairs of labels with the same words in any case and order, or a letter apart."""
    groups = defaultdict(list)
    for label in labels:
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold())
        letters = "".join(words) or label
        is_numbered = any(map(str.isdigit, letters))  # as in Cause-Effect(e1,e2)
        kept = [word for i, word in enumerate(words) if word != "of" or i == len(words) - 1]
        forms = {letters, " ".join(kept if is_numbered else sorted(kept)) or label}
        if len(letters) >= MIN_TYPO_LENGTH:
            forms |= {letters[:i] + letters[i + 1 :] for i, c in enumerate(letters) if c.isalpha()}
        for form in sorted(forms):
            groups[form].append(label)
    return iter(dict.fromkeys(pair for own in groups.values() for pair in combinations(own, 2)))


def _check_split(records: list[Record], dev: list[Record], findings: Findings) -> None:
    texts, relations = {_plain(record.text) for record in records}, _relations(records)
    for record in dev:
        if _plain(record.text) in texts:
            findings.add("shared", record.text, record.place)
        for strings in sorted(_triples(record)):
            if strings[1] not in relations:
                findings.add("unseen", strings, record.place)


def _plain(text: str) -> str:
    return "".join(text.casefold().split())
