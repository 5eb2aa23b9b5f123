"""From input files to records with triples: streamed, resumable, and past bad records."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..errors import UserError, logger, tolerating
from ..formats import native, reading
from ..formats.files import STDIN, apart_from_output, digests_of
from ..formats.findings import Findings
from ..formats.records import Record
from .journal import Journal
from .pipelines import extractor_of
from .reporting import Tracker, untracked
from .writing import Writer, write_records

SCORE_DIGITS = 4
# A batch ends early at this many characters, so that long texts do not pile up.
BATCH_CHARACTERS = 200_000
# spaCy keeps every new word for good, except in a memory zone, where it also caches none.
# So the first texts, which hold the common words, stay outside one.
CHARACTERS_BEFORE_ZONES = 1_000_000


class Source:
    """The texts under a path, which is checked at once and read lazily."""

    def __init__(self, path: Path, output: Path, format: str | None, *, strict: bool) -> None:
        if format:
            files = reading.annotated_files(path, format)
        else:
            files, others = reading.files_under(path, reading.TEXT_SUFFIXES)
            reading.warn_of_skipped([file for file in others if file.suffix != ".partial"])
        self.files = apart_from_output(files, output)
        self.path, self.format, self.strict = path, format, strict
        self.bad_count = 0

    def texts(self, max_length: int, *, reads_clusters: bool) -> Iterator[Record]:
        for record in self._records():
            with tolerating(self._report):
                record.check_text(max_length)
                if reads_clusters:
                    record.check_clusters()
                yield record

    def _records(self) -> Iterator[Record]:
        if self.format:
            records = reading.read_annotated(
                self.path, Vocab(), self.format, files=self.files, findings=Findings()
            )
            yield from map(Record.unannotated, records)
            return
        for file in self.files:
            text_id = None if file == STDIN else reading.id_of(file, self.path)
            with tolerating(self._report):
                yield from reading.read_texts(file, text_id=text_id, on_error=self._report)

    def _report(self, error: UserError) -> None:
        if self.strict:
            raise error
        self.bad_count += 1
        logger.warning("Skipping %s", error)

    @property
    def can_be_read_again(self) -> bool:
        return all(file != STDIN and file.is_file() for file in self.files)


def run(
    nlp: Language,
    source: Source,
    output: Path,
    *,
    resume: bool,
    find_entities: bool = False,
    writer: Writer | None = None,
    track: Tracker = untracked,
) -> None:
    """Raises, once the others are written, if some records were bad."""
    is_stream = output == STDIN or (output.exists() and not output.is_file())
    if resume and (is_stream or not source.can_be_read_again):
        raise UserError("--resume needs files for both input and output, not pipes. Name them.")

    def results(skipped: int) -> Iterable[Record]:
        reads_clusters = extractor_of(nlp).links_mentions and not find_entities
        records = islice(source.texts(nlp.max_length, reads_clusters=reads_clusters), skipped, None)
        return track(extract(nlp, records, find_entities=find_entities), "Extracting", None)

    written = output
    if is_stream:
        write_records(results(0), output, nlp, writer)
    else:
        fingerprint = _fingerprint(nlp, source, find_entities) if source.can_be_read_again else None
        with Journal(output, fingerprint).keeping(resume=resume) as journal:
            journal.add(results(journal.count))
            if source.bad_count and not journal.count:
                raise UserError(f"{source.path}: no record could be read, and nothing was written.")
            if source.bad_count and output.exists():
                written = output.with_name(f"incomplete-{output.name}")
            write_records(journal.records(), written, nlp, writer)
    if source.bad_count:
        kept = f" {output} is as it was, and the results are in {written}." * (written != output)
        raise UserError(f"{source.bad_count} bad records or files were skipped.{kept}")


def extract(
    nlp: Language, records: Iterable[Record], *, find_entities: bool = False
) -> Iterator[Record]:
    """Records in the order of the input. `docre` takes a record's clusters as its entities."""
    seen, gives_entities = 0, extractor_of(nlp).links_mentions and not find_entities

    def prepare(record: Record) -> Doc:
        doc = nlp.make_doc(record.text)
        # An unlabelled DyGIE++ or DocRED record has an empty list, and leaves them to be found.
        if gives_entities and record.fields.get("clusters") is not None:
            listed = native.with_entities(record)
            if listed.clusters or extractor_of(nlp).network.finder is None:
                listed.give_entities(doc)
        return doc

    for batch in _batches(records, nlp.batch_size):
        with nlp.memory_zone() if seen > CHARACTERS_BEFORE_ZONES else nullcontext():
            docs = zip(batch, nlp.pipe(map(prepare, batch)), strict=True)
            results = [_with_triples(record, doc) for record, doc in docs]
        seen += sum(len(record.text) for record in batch)
        yield from results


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


def _fingerprint(nlp: Language, source: Source, find_entities: bool) -> str:
    """Of the contents, so that the model and the input may have moved."""
    model = sorted(file for file in nlp.path.rglob("*") if file.is_file()) if nlp.path else []
    texts = [file.with_suffix(".txt") for file in source.files if file.suffix == ".ann"]
    parts: list[object] = [extractor_of(nlp).threshold, source.format, find_entities]
    parts += [reading.id_of(file, source.path) for file in source.files]
    parts += digests_of([*model, *source.files, *filter(Path.exists, texts)])
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
