"""From input files to records with triples: streamed, resumable, and past bad records."""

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
from ..files.paths import STDIN
from ..files.reading import digests_of
from ..formats import native, reading
from ..pipes.loading import extractor_of
from ..progress import Tracker, untracked
from .journal import Journal
from .sources import Check, Source
from .writing import Writer, write_records

SCORE_DIGITS = 4
# A batch ends early at this many characters, so that long texts do not pile up.
BATCH_CHARACTERS = 200_000
# spaCy keeps every new word for good, except in a memory zone, where it also caches none.
# So the first texts, which hold the common words, stay outside one.
CHARACTERS_BEFORE_ZONES = 1_000_000

Batches = Iterable[list[Record]]
# Gives the same batches at each call. It tells its argument of bad records, or with None the user.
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
    """Raises, once the others are written, if some records were bad.

    `workers` extract in place of this process.
    """
    is_stream = output == STDIN or (output.exists() and not output.is_file())
    if resume and (is_stream or not source.can_be_read_again):
        raise UserError("--resume needs files for both input and output, not pipes. Name them.")

    extraction, is_copied = Extraction(nlp, find_entities), source.is_copied_to(output)
    if is_copied:
        reading.parquet().check_fit(source.files)  # refuse before the work, not after it
        replaced = ["triples"] + ["clusters"] * extractor_of(nlp).links_mentions
        writer = partial(reading.parquet().write, sources=source.files, replaced=replaced)

    def results(skipped: int) -> Iterable[Record]:
        read = partial(_read, source, extraction.check, skipped, nlp.batch_size)
        batches = workers(read) if workers else map(extraction, read(None))
        return track(chain.from_iterable(batches), "Extracting", None)

    written = output
    if is_stream:
        write_records(results(0), output, nlp, writer)
    else:
        # Copying finds a record's row by its place, so then the files may not move.
        settings = [find_entities, *map(str, source.files if is_copied else ())]
        fingerprint = _fingerprint(nlp, source, settings) if source.can_be_read_again else None
        with Journal(output, fingerprint).keeping(resume=resume) as journal:
            journal.add(results(journal.count))
            if source.bad_count and not journal.count:
                raise UserError(f"{source.path}: no record could be read, and nothing was written.")
            if source.bad_count and output.exists():
                written = output.with_name(f"incomplete-{output.name}")
            write_records(journal, written, nlp, writer)
    if source.bad_count:
        kept = f" {output} is as it was, and the results are in {written}." * (written != output)
        raise UserError(f"{source.bad_count} bad records or files were skipped.{kept}")


def _read(
    source: Source, check: Check, skipped: int, size: int, on_error: ErrorHandler | None
) -> Batches:
    return _batches(islice(source.texts(check, on_error), skipped, None), size)


class Extraction:
    """Gives records their triples. `docre` takes a record's clusters as its entities."""

    def __init__(self, nlp: Language, find_entities: bool = False) -> None:
        self.nlp, self.characters_seen = nlp, 0
        self.check = Check(nlp.max_length, extractor_of(nlp).links_mentions and not find_entities)

    def __call__(self, records: Iterable[Record]) -> list[Record]:
        batches = _batches(records, self.nlp.batch_size)
        return [record for batch in batches for record in self._extract(batch)]

    def _extract(self, batch: list[Record]) -> list[Record]:
        is_zoned = self.characters_seen > CHARACTERS_BEFORE_ZONES
        self.characters_seen += sum(len(record.text) for record in batch)
        with self.nlp.memory_zone() if is_zoned else nullcontext():
            docs = zip(batch, self.nlp.pipe(map(self._prepare, batch)), strict=True)
            return [_with_triples(record, doc) for record, doc in docs]

    def _prepare(self, record: Record) -> Doc:
        doc = self.nlp.make_doc(record.text)
        # An unlabelled DyGIE++ or DocRED record has an empty list, and leaves them to be found.
        if self.check.reads_clusters and record.fields.get("clusters") is not None:
            listed = native.with_entities(record)
            if listed.clusters or extractor_of(self.nlp).network.finder is None:
                listed.give_entities(doc)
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


def _fingerprint(nlp: Language, source: Source, settings: Sequence[object]) -> str:
    """Of the contents, so that the model and the input may have moved."""
    model = sorted(file for file in nlp.path.rglob("*") if file.is_file()) if nlp.path else []
    texts = [file.with_suffix(".txt") for file in source.files if file.suffix == ".ann"]
    parts: list[object] = [extractor_of(nlp).threshold, source.format, *settings]
    parts += [reading.id_of(file, source.path) for file in source.files]
    parts += digests_of([*model, *source.files, *filter(Path.exists, texts)])
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
