"""The texts that a command is given."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spacy.vocab import Vocab

from ..data.records import Record
from ..errors import ErrorHandler, UserError, logger, tolerating
from ..files.paths import PARQUET, STDIN, kind_of
from ..files.writing import apart_from_output
from ..formats import reading
from ..formats.findings import Findings


class Check(NamedTuple):
    """Refuses a record that a pipeline cannot read."""

    max_length: int
    reads_clusters: bool

    def __call__(self, record: Record) -> Record:
        record.check_text(self.max_length)
        if self.reads_clusters:
            record.check_clusters()
        return record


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

    def texts(self, check: Check, on_error: ErrorHandler | None = None) -> Iterator[Record]:
        """Bad records are reported and counted, unless `on_error` is given."""
        on_error = on_error or self._report
        for record in self._records(on_error):
            with tolerating(on_error):
                yield check(record)

    def _records(self, on_error: ErrorHandler) -> Iterator[Record]:
        if self.format:
            records = reading.read_annotated(
                self.path, Vocab(), self.format, files=self.files, findings=Findings()
            )
            yield from map(Record.unannotated, records)
            return
        for file in self.files:
            text_id = None if file == STDIN else reading.id_of(file, self.path)
            with tolerating(on_error):
                yield from reading.read_texts(file, text_id=text_id, on_error=on_error)

    def _report(self, error: UserError) -> None:
        if self.strict:
            raise error
        self.bad_count += 1
        logger.warning("Skipping %s", error)

    @property
    def can_be_read_again(self) -> bool:
        return all(file != STDIN and file.is_file() for file in self.files)

    def is_copied_to(self, output: Path) -> bool:
        """From Parquet to Parquet, the input's columns are copied as they are."""
        return not self.format and {kind_of(file) for file in (*self.files, output)} == {PARQUET}
