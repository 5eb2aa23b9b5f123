"""Recognising the results of an earlier extraction among the files of an input folder."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

from spacy.vocab import Vocab

from ..data.records import Record
from ..errors import UserError, logger
from ..formats import reading
from ..formats.options import DEFAULT_OPTIONS, ReadOptions
from ..formats.registry import DATA_TYPES, type_of

# How many of a file's first records are compared with the other files.
SAMPLE_SIZE = 200


def without_earlier_output(files: list[Path], folder: Path, options: ReadOptions) -> list[Path]:
    """Leave out each file that holds predicted triples for texts that other files hold too.

    Its name does not matter. A file of predictions for other texts is still an input.
    """
    samples = {file: _predictions_in(file) for file in files if len(files) > 1}
    if not (samples := {file: sample for file, sample in samples.items() if sample}):
        return files
    inputs = [file for file in files if file not in samples]
    # A text file is known by its name as well, since it may have been edited.
    names = {reading.id_of(file, folder) for file in inputs}
    records = list(chain.from_iterable(samples.values()))
    known = {record.text for record in records if str(record.fields.get("id")) in names}
    known |= _found_in(inputs, {record.text for record in records} - known, options)
    skipped = set()
    for file, sample in samples.items():
        if sum(record.text in known for record in sample) > len(sample) / 2:
            logger.warning("Skipping %s: it holds an earlier run's results for these texts.", file)
            skipped.add(file)
        known |= {record.text for record in sample}
    return [file for file in files if file not in skipped]


def _predictions_in(file: Path) -> list[Record]:
    """Return a file's first records if they look like our output, in which triples have scores."""
    sample = []
    if type_of(file) in DATA_TYPES:
        with _quietly():
            for record in islice(
                reading.read_file(file, file, Vocab(), DEFAULT_OPTIONS), SAMPLE_SIZE
            ):
                if record.facts is None or any(fact.score is None for fact in record.facts):
                    return []
                sample.append(record)
    return sample


def _found_in(files: Iterable[Path], texts: set[str], options: ReadOptions) -> set[str]:
    """Return those of `texts` that the files hold, reading no further than is needed."""
    missing = set(texts)
    for file in files:
        with _quietly():
            for record in reading.read_texts(file, options, on_error=lambda error: None):
                missing.discard(record.text)
                if not missing:
                    return texts
    return texts - missing


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back errors and notices, which are reported when a file is read for its texts."""
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with suppress(UserError):
            yield
    finally:
        logger.disabled = was_disabled
