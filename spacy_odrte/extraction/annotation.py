"""Adding OntoNotes-style layers to the texts in files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, tee
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ..data.records import Record
from ..data.triples import ENTITIES_KEY
from ..errors import UserError, logger
from ..files.paths import is_stream, kind_of
from ..files.writing import apart_from_output, writing
from ..formats import docbin, reading
from ..formats.onf.writer import to_onf
from ..formats.options import DEFAULT_OPTIONS, ReadOptions
from ..formats.registry import DOCBIN, JSON, JSON_ARRAY, ONF, TEXT_TYPES, type_of
from ..pipes.loading import blank_pipeline
from ..progress import Tracker, untracked

MAX_NAME_BYTES = 200


def annotate(
    source: Path,
    output: Path,
    *,
    options: ReadOptions = DEFAULT_OPTIONS,
    pipeline: str | None = None,
    track: Tracker = untracked,
) -> None:
    """Annotate the texts. An `output` without an extension is a folder, with a file a text."""
    is_folder = output.is_dir() or not (kind_of(output) or is_stream(output))
    if not is_folder and kind_of(output) and type_of(output) not in (ONF, DOCBIN):
        raise UserError(f"{output}: write a .onf or .spacy file, or a folder of .onf files.")
    nlp = blank_pipeline("en")
    nlp.add_pipe("ontonotes", config={"pipeline": pipeline})
    texts = reading.not_empty(_read(source, output, nlp, options), source)
    records = iter(track(_annotated(nlp, texts), "Annotating", None))
    if is_folder:
        _write_folder(records, output)
    elif type_of(output) == DOCBIN:
        with writing(output) as stream:
            docbin.write((record for record, _ in records), stream, nlp)
    else:
        docs = [doc for _, doc in islice(records, 2)]
        if len(docs) != 1:
            raise UserError(
                f"A .onf file holds one text, and {source} does not. Write to a folder."
            )
        _write_file(docs[0], output)


def _read(source: Path, output: Path, nlp: Language, options: ReadOptions) -> Iterator[Record]:
    """Read the texts, with any triples and layers that they have."""
    files = reading.text_files(source, options)
    own = {f for f in files if type_of(f) == ONF and f.resolve().parent == output.resolve()}
    if source in own:
        raise UserError(f"{output}: the output would replace the input. Write it somewhere else.")
    if own:
        logger.warning("Skipping the %d .onf files in the output folder.", len(own))
    files = apart_from_output([file for file in files if file not in own], output)
    if options.format:
        return reading.read_annotated(source, nlp.vocab, options, files=files)
    return chain.from_iterable(
        reading.read_annotated(source, nlp.vocab, options, files=[file])
        if type_of(file) in (JSON, JSON_ARRAY, DOCBIN, ONF)
        else reading.read_texts(file, options, source=source)
        for file in files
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
    with writing(path) as stream:
        stream.write(to_onf(doc).encode())


def _write_folder(records: Iterable[tuple[Record, Doc]], folder: Path) -> None:
    taken: set[str] = set()
    for number, (record, doc) in enumerate(records, start=1):
        name = _file_name(str(record.fields.get("id", number)))
        while name.casefold() in taken:
            name += f"-{number}"
        taken.add(name.casefold())
        _write_file(doc, folder / f"{name}.onf")


def _file_name(text_id: str) -> str:
    """Make a safe file name from a text's id, which must not name a place outside the folder."""
    path = Path(text_id)
    stem = text_id.removesuffix(path.suffix) if type_of(path) in TEXT_TYPES else text_id
    name = re.sub(r"[^\w .-]", "_", stem).strip(" .")
    return name.encode()[:MAX_NAME_BYTES].decode(errors="ignore") or "_"
