"""Extracting triples from files, in a stream that can be resumed and that skips bad records."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ..data.records import Record
from ..errors import ErrorHandler, UserError
from ..files.paths import is_stream
from ..files.reading import digests_of
from ..formats import native, reading
from ..formats.registry import type_of
from ..pipes.loading import extractor_of
from ..progress import Tracker, untracked
from .journal import Journal
from .sources import RecordCheck, Source
from .writing import Writer, output_type, write_records

SCORE_DIGITS = 4
# A batch ends early at this many characters, so that long texts do not pile up.
BATCH_CHARACTERS = 200_000
# spaCy keeps every new word for good, except in a memory zone, where it also caches nothing.
# The first texts hold the common words, so they are read outside a zone.
CHARACTERS_BEFORE_ZONES = 1_000_000

Batches = Iterable[list[Record]]
# Gives the same batches at each call. Bad records go to its argument, or to the user if it is None.
BatchReader = Callable[[ErrorHandler | None], Batches]


def run(
    nlp: Language,
    source: Source,
    output: Path,
    *,
    resume: bool,
    find_entities: bool = False,
    writer: Writer | None = None,
    track: Tracker = untracked,
    workers: Callable[[BatchReader], Batches] | None = None,
) -> None:
    """Extract from every text of `source`, and write the results to `output`.

    If some records were bad, this raises after writing the others. `workers` extract in place of
    this process.
    """
    if resume and (is_stream(output) or not source.can_be_read_again):
        raise UserError("--resume needs files for both input and output, not pipes. Name them.")
    extraction, copier = Extraction(nlp, find_entities), _copying_writer(nlp, source, output)

    def results(skipped: int) -> Iterable[Record]:
        read = partial(_read, source, extraction.check, skipped, nlp.batch_size)
        batches = workers(read) if workers else map(extraction, read(None))
        return track(chain.from_iterable(batches), "Extracting", None)

    if is_stream(output):
        written = output
        write_records(reading.not_empty(results(0), source.path), output, nlp, writer)
    else:
        # Parquet rows are found by their file's path, so resuming needs the same paths.
        settings = [find_entities, *map(str, source.files if copier else ())]
        with Journal(output, _fingerprint(nlp, source, settings)).keeping(resume=resume) as journal:
            journal.add(results(journal.count))
            next(reading.not_empty(journal, source.path))  # refuse before the output is touched
            is_worse = source.bad_count and output.exists()
            written = output.with_name(f"incomplete-{output.name}") if is_worse else output
            write_records(journal, written, nlp, copier or writer, permissions_of=output)
    if source.bad_count:
        kept = f" {output} is as it was, and the results are in {written}." * (written != output)
        raise UserError(f"{source.bad_count} bad records or files were skipped.{kept}")


def _copying_writer(nlp: Language, source: Source, output: Path) -> Writer | None:
    """Return a writer that keeps the input's columns, if the output is of the input's type."""
    file_type = output_type(output)
    is_same = not source.options.format and {*map(type_of, source.files)} == {file_type}
    if not (is_same and file_type.copying_writer):
        return None
    replaced = extractor_of(nlp).record_fields
    return file_type.copying_writer(source.files, replaced)


def _read(
    source: Source, check: RecordCheck, skipped: int, size: int, on_error: ErrorHandler | None
) -> Batches:
    return _batches(islice(source.texts(check, on_error), skipped, None), size)


class Extraction:
    """Gives records their triples. `docre` takes a record's clusters as its entities."""

    def __init__(self, nlp: Language, find_entities: bool = False) -> None:
        self.nlp, self.characters_seen = nlp, 0
        self.check = RecordCheck(
            nlp.max_length, "clusters" in extractor_of(nlp).record_fields and not find_entities
        )

    def __call__(self, records: Iterable[Record]) -> list[Record]:
        batches = _batches(records, self.nlp.batch_size)
        return [record for batch in batches for record in self._extract(batch)]

    def _extract(self, batch: list[Record]) -> list[Record]:
        is_zoned = self.characters_seen > CHARACTERS_BEFORE_ZONES
        self.characters_seen += sum(len(record.text) for record in batch)
        with (
            extractor_of(self.nlp).on_device(),  # Ray may call this from another thread
            self.nlp.memory_zone() if is_zoned else nullcontext(),
        ):
            docs = zip(batch, self.nlp.pipe(map(self._prepare, batch)), strict=True)
            return [_with_triples(record, doc) for record, doc in docs]

    def _prepare(self, record: Record) -> Doc:
        doc = self.nlp.make_doc(record.text)
        if self.check.reads_clusters and record.fields.get("clusters") is not None:
            extractor_of(self.nlp).give_entities(native.with_entities(record), doc)
        return doc


def _with_triples(record: Record, doc: Doc) -> Record:
    found = Record.of(doc, record.place, record.fields)
    facts = [f._replace(score=round(f.score or 0.0, SCORE_DIGITS)) for f in found.facts or ()]
    return replace(record, facts=facts, fields=found.fields)


def _batches(records: Iterable[Record], size: int) -> Iterator[list[Record]]:
    batch, characters = list[Record](), 0
    for record in records:
        batch.append(record)
        characters += len(record.text)
        if len(batch) >= size or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _fingerprint(nlp: Language, source: Source, settings: Sequence[object]) -> str | None:
    """Hash the contents of the model and the input, so that a run resumes even if they moved."""
    if not source.can_be_read_again:
        return None
    model = sorted(file for file in nlp.path.rglob("*") if file.is_file()) if nlp.path else []
    texts = [file.with_suffix(".txt") for file in source.files if file.suffix == ".ann"]
    parts: list[object] = [
        extractor_of(nlp).threshold,
        extractor_of(nlp).cfg.get("schema"),
        source.options,
        *settings,
    ]
    parts += [reading.id_of(file, source.path) for file in source.files]
    parts += digests_of([*model, *source.files, *filter(Path.exists, texts)])
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
