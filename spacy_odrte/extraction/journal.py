"""The finished records of an extraction, kept beside its output until that is written."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from ..data.records import Record
from ..errors import UserError, logger
from ..files.writing import reporting_full_disk
from ..formats import native

_OPENING = b'{"odrte_run":'


class Journal:
    """A JSON Lines file of the run's fingerprint, then each record with its place in the input."""

    def __init__(self, output: Path, fingerprint: str | None) -> None:
        """Name the journal of `output`. A run without a `fingerprint` cannot be resumed."""
        self.path = output.with_name(f"{output.name}.partial")
        self.header = json.dumps({"odrte_run": fingerprint}).encode() + b"\n"
        self.can_resume = fingerprint is not None
        self.count = 0

    @contextmanager
    def keeping(self, *, resume: bool) -> Iterator[Self]:
        """Open the journal for a run. It is deleted at the end, unless a failure leaves work."""
        self._begin(resume=resume)
        if self.count:
            logger.info("Resuming after %d texts.", self.count)
        try:
            yield self
        except BaseException:
            if self.count and self.path.exists():
                where = "for --resume" if self.can_resume else f"in {self.path}"
                logger.warning("%d finished texts are kept %s.", self.count, where)
            else:
                self.path.unlink(missing_ok=True)
            raise
        self.path.unlink(missing_ok=True)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        """Open the journal for appending. Only its owner can read it, whatever the output."""
        private = partial(os.open, mode=0o600)
        with reporting_full_disk(self.path), open(self.path, "a+b", opener=private) as stream:
            yield stream

    def _begin(self, *, resume: bool) -> None:
        """Count the records that this run finished before. Another run's are refused or dropped."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._open() as stream:
            stream.seek(0)
            header = stream.readline()
            if header == self.header and self.can_resume:
                end = stream.tell()
                for line in stream:
                    if not _is_whole(line):
                        break
                    self.count, end = self.count + 1, end + len(line)
                stream.truncate(end)
                return
            if not _OPENING.startswith(header[: len(_OPENING)]):
                raise UserError(f"{self.path} is in the way. Move it, or choose another output.")
            if resume and _is_whole(header):
                raise UserError(
                    f"{self.path} is from a run with another model, threshold or input. "
                    "Give those again, or leave out --resume to start over."
                )
            stream.truncate(0)
            stream.write(self.header)

    def add(self, records: Iterable[Record]) -> None:
        with self._open() as stream:
            for record in records:
                stream.write(json.dumps([record.place, native.to_json(record)]).encode() + b"\n")
                stream.flush()
                self.count += 1

    def __iter__(self) -> Iterator[Record]:
        with self.path.open("rb") as stream:
            stream.seek(len(self.header))
            for place, value in map(json.loads, stream):
                record = native.parse({key: value[key] for key in ("text", "triples")}, place)
                yield replace(record, fields=value)


def _is_whole(line: bytes) -> bool:
    """Whether a line is intact. A kill may cut it short, and a power cut may leave zeros."""
    return line.endswith(b"\n") and b"\0" not in line
