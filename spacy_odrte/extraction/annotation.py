"""From input files to documents with OntoNotes-style layers."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, tee
from pathlib import Path, PurePosixPath

from spacy.language import Language
from spacy.tokens import Doc

from ..data.records import Record
from ..data.triples import ENTITIES_KEY
from ..errors import UserError, logger
from ..files.paths import STDIN, kind_of
from ..files.writing import apart_from_output, writing
from ..formats import docbin, reading
from ..formats.onf import syntax as onf
from ..formats.onf.writer import to_onf
from ..pipes.loading import blank_pipeline
from ..progress import Tracker, untracked

MAX_NAME_BYTES = 200


def annotate(
    source: Path,
    output: Path,
    *,
    format: str | None = None,
    pipeline: str | None = None,
    track: Tracker = untracked,
) -> None:
    """An `output` without an extension is a folder, which gets one .onf file for each text."""
    if (kind := kind_of(output)) not in ("", onf.SUFFIX, docbin.SUFFIX) and not output.is_dir():
        raise UserError(f"{output}: write a .onf or .spacy file, or a folder of .onf files.")
    nlp = blank_pipeline("en")
    nlp.add_pipe("ontonotes", config={"pipeline": pipeline})
    records = iter(track(_annotated(nlp, _read(source, output, nlp, format)), "Annotating", None))
    if kind == docbin.SUFFIX:
        with writing(output) as stream:
            docbin.write((record for record, _ in records), stream, nlp)
    elif output != STDIN and (not kind or output.is_dir()):
        _write_folder(records, output)
    else:
        docs = [doc for _, doc in islice(records, 2)]
        if len(docs) != 1:
            raise UserError(
                f"A .onf file holds one text, and {source} does not. Write to a folder."
            )
        _write_file(docs[0], output)


def _read(source: Path, output: Path, nlp: Language, format: str | None) -> Iterator[Record]:
    """Triples and layers that the input has are kept."""
    if format:
        files = apart_from_output(reading.annotated_files(source, format), output)
        return reading.read_annotated(source, nlp.vocab, format, files=files)
    files, others = reading.files_under(source, reading.TEXT_SUFFIXES)
    reading.warn_of_skipped(others)
    own = {f for f in files if kind_of(f) == onf.SUFFIX and f.resolve().parent == output.resolve()}
    if source in own:
        raise UserError(f"{output}: the output would replace the input. Write it somewhere else.")
    if own:
        logger.warning("Skipping the %d .onf files in the output folder.", len(own))
    files = [file for file in files if file not in own]
    return chain.from_iterable(
        reading.read_annotated(source, nlp.vocab, files=[file])
        if kind_of(file) in {*reading.JSON_SUFFIXES, docbin.SUFFIX, onf.SUFFIX}
        else reading.read_texts(
            file, text_id=None if file == STDIN else reading.id_of(file, source)
        )
        for file in apart_from_output(files, output)
    )


def _annotated(nlp: Language, records: Iterable[Record]) -> Iterator[tuple[Record, Doc]]:
    records, ahead = tee(records)
    docs = nlp.pipe(_as_doc(record, nlp) for record in ahead)
    for record, doc in zip(records, docs, strict=True):
        yield replace(record, stored=docbin.with_fields(doc, record.fields)), doc


def _as_doc(record: Record, nlp: Language) -> Doc:
    doc = record.annotate(record.tokenize(nlp)) if record.stored is None else record.stored
    if not doc.has_annotation("ENT_IOB"):
        # Training would otherwise take the automatic names for gold entities.
        doc.spans.setdefault(ENTITIES_KEY, [])
    return doc


def _write_file(doc: Doc, path: Path) -> None:
    if path == STDIN:
        sys.stdout.buffer.write(to_onf(doc).encode())
        return
    with writing(path) as stream:
        stream.write(to_onf(doc).encode())


def _write_folder(records: Iterable[tuple[Record, Doc]], folder: Path) -> None:
    taken: set[str] = set()
    for number, (record, doc) in enumerate(records, start=1):
        name = _file_name(str(record.fields.get("id", number)))
        while name.casefold() in taken:
            name += f"-{number}"
        taken.add(name.casefold())
        _write_file(doc, folder / f"{name}{onf.SUFFIX}")


def _file_name(text_id: str) -> str:
    """An id is users' text, so it cannot name a place outside the folder."""
    path = PurePosixPath(text_id)
    stem = (
        text_id.removesuffix(path.suffix)
        if path.suffix.lower() in reading.TEXT_SUFFIXES
        else text_id
    )
    name = re.sub(r"[^\w .-]", "_", stem).strip(" .")
    return name.encode()[:MAX_NAME_BYTES].decode(errors="ignore") or "_"
