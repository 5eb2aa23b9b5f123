"""The texts that `extract` is given."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from spacy.vocab import Vocab

from ..data.records import Record
from ..errors import ErrorHandler, UserError, logger, tolerating
from ..files.paths import is_stream
from ..files.writing import apart_from_output
from ..formats import reading
from ..formats.options import ReadOptions
from ..formats.tools.annotators import reconcile
from .earlier_output import without_earlier_output


class RecordCheck(NamedTuple):
    """Refuses a record that a pipeline cannot read."""

    max_length: int
    reads_clusters: bool

    def __call__(self, record: Record) -> Record:
        record.check_text(self.max_length)
        if self.reads_clusters:
            record.check_clusters()
        return record


class Source:
    """The texts under a path. Its files are listed at once, and read only when needed."""

    def __init__(self, path: Path, output: Path, options: ReadOptions, *, strict: bool) -> None:
        files = without_earlier_output(reading.text_files(path, options), path, options)
        self.files = apart_from_output(files, output)
        self.path, self.options, self.strict = path, options, strict
        self.bad_count = 0

    def texts(self, check: RecordCheck, on_error: ErrorHandler | None = None) -> Iterator[Record]:
        """Read the texts. Bad records are reported and counted, unless `on_error` is given."""
        on_error = on_error or self._report
        for record in self._records(on_error):
            with tolerating(on_error):
                yield check(record)

    def _records(self, on_error: ErrorHandler) -> Iterator[Record]:
        if self.options.format:
            read = (reading.read_file(f, self.path, Vocab(), self.options) for f in self.files)
            yield from map(Record.unannotated, reconcile(chain.from_iterable(read), self.options))
            return
        for file in self.files:
            with tolerating(on_error):
                yield from reading.read_texts(
                    file, self.options, source=self.path, on_error=on_error
                )

    def _report(self, error: UserError) -> None:
        if self.strict:
            raise error
        self.bad_count += 1
        logger.warning("Skipping %s", error)

    @property
    def can_be_read_again(self) -> bool:
        return not any(map(is_stream, self.files))
