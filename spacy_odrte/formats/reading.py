"""Reading a file or folder in any format: as annotated data, or as texts to extract from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from spacy.vocab import Vocab

from ..data.records import Record
from ..errors import ErrorHandler, UserError, logger, stop, tolerating
from ..files.paths import STDIN, display_name, kind_of
from ..files.reading import members_of
from .findings import Findings
from .input_file import InputFile, read_whole
from .negatives import apply_user_rules
from .options import DEFAULT_OPTIONS, ReadOptions
from .registry import BRAT, CSV, DATA_TYPES, FORMATS, JSON, TEXT, TEXT_TYPES, TSV, FileType, type_of
from .sheets.spreadsheet import NoHeader
from .tools.annotators import reconcile

ZIP = ".zip"


def annotated_files(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> list[Path]:
    return _files_under(path, _data_types(options))


def _data_types(options: ReadOptions) -> Sequence[FileType]:
    return FORMATS[options.format] if options.format else DATA_TYPES


def text_files(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> list[Path]:
    return annotated_files(path, options) if options.format else _files_under(path, TEXT_TYPES)


def _files_under(path: Path, types: Sequence[FileType]) -> list[Path]:
    """List a folder's visible files of these types, with a notice of the others."""
    if not path.is_dir():
        if path != STDIN and not path.exists():
            raise UserError(f"{path}: there is no such file or folder.")
        return [path]
    visible = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    ]
    files = [file for file in visible if type_of(file) in types]
    for file_type in filter(None, set(map(type_of, files))):
        files = [file for file in files if not file_type.is_side_file(file.relative_to(path))]
    if not files:
        suffixes = ", ".join(sorted(s for each in types for s in each.suffixes if s))
        raise UserError(f"{path}: this folder has no file that can be read ({suffixes}).")
    # Nobody expects brat's settings or the journal of a stopped run to be read.
    expected = (*BRAT.suffixes, ".conf", ".partial")
    others = sorted({*visible} - {*files})
    if others := [f for f in others if kind_of(f) not in expected and not _is_brats_text(f)]:
        logger.warning("Skipping %d files of other kinds, such as %s.", len(others), others[0])
    return files


def _is_brats_text(file: Path) -> bool:
    return isinstance(file, Path) and file.suffix == ".txt" and file.with_suffix(".ann").exists()


def id_of(file: Path, source: Path) -> str | None:
    """Return a file's path within the input, which is the id of a file that is one text."""
    if file == STDIN:
        return None
    return file.relative_to(source).as_posix() if source.is_dir() else file.name


def not_empty(records: Iterable[Record], source: Path) -> Iterator[Record]:
    """Refuse an input without any text, which would replace an output with nothing."""
    records = iter(records)
    if (first := next(records, None)) is None:
        raise UserError(f"{display_name(source)}: no text could be read, so nothing was written.")
    yield from chain([first], records)


def read_annotated(
    path: Path,
    vocab: Vocab,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    files: list[Path] | None = None,
    findings: Findings | None = None,
) -> Iterator[Record]:
    """Read annotated data, with one record for each text.

    What is left out or changed is counted in `findings`, or else in notices at the end.
    """
    files = annotated_files(path, options) if files is None else files
    own = findings or Findings()
    records = chain.from_iterable(read_file(file, path, vocab, options) for file in files)
    yield from own.collect(reconcile(apply_user_rules(records, options), options))
    if findings is None:
        own.log()


def read_file(path: Path, source: Path, vocab: Vocab, options: ReadOptions) -> Iterator[Record]:
    """Read one file's annotation as it stands, before the annotators' work is merged."""
    whole = InputFile(path, id_of(path, source), vocab, options)
    for file in _unzipped(whole, _data_types(options)):
        read = _annotated_type(file).read
        assert read is not None
        try:
            yield from read(file)
        except NoHeader as error:
            if file is whole and path == source:
                raise
            logger.warning("Skipping %s", error)


def _annotated_type(file: InputFile) -> FileType:
    """Choose a reader by the named format, then by the extension, then by the first line."""
    by_suffix = type_of(file.path)
    if (format := file.options.format) and by_suffix not in FORMATS[format]:
        return FORMATS[format][0]
    if by_suffix and by_suffix.read and (format or by_suffix not in (CSV, TSV)):
        return by_suffix
    if _is_brats_text(file.path):
        return BRAT
    return JSON if file.begins_like_json() else CSV


def read_texts(
    path: Path,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    source: Path | None = None,
    on_error: ErrorHandler = stop,
) -> Iterator[Record]:
    """Read the texts of one file, which lies in the folder `source` if that is given."""
    whole = InputFile(path, id_of(path, source or path), Vocab(), options, on_error)
    earlier: set[int] = set()
    for file in _unzipped(whole, TEXT_TYPES):
        # A zip file from doccano repeats each text in the file of each annotator.
        own = set()
        with tolerating(on_error):
            for record in _texts_of(file):
                if file is not whole:
                    own.add(key := hash((record.text, str(record.fields.get("id")))))
                    if key in earlier:
                        continue
                yield record
        earlier |= own


def _texts_of(file: InputFile) -> Iterator[Record]:
    file_type = type_of(file.path) or TEXT
    if kind_of(file.path) in ("", ".gz") and file.begins_like_json():
        file_type = JSON
    if file_type.read_texts:
        return file_type.read_texts(file)
    if file_type.read:
        return map(Record.unannotated, file_type.read(file))
    return read_whole(file)


def _unzipped(file: InputFile, types: Sequence[FileType]) -> Iterator[InputFile]:
    """Give a zip file's members of these types, and any other file as it is."""
    if kind_of(file.path) != ZIP:
        yield file
        return
    for name, member in members_of(file.path):
        if (file_type := type_of(member)) and file_type in types and not file_type.needs_plain_file:
            yield replace(file, path=member, text_id=name)
        else:
            logger.warning("Skipping %s: this kind of file is not read from a zip file.", member)
