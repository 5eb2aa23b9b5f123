"""The finished records of an extraction, kept beside its output until that is written."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from ..data.records import Record
from ..errors import UserError, logger
from ..formats import native

_OPENING = b'{"odrte_run":'


class Journal:
    """JSON Lines: the run's fingerprint, and then each record with its place in the input."""

    def __init__(self, output: Path, fingerprint: str | None) -> None:
        """A run without a `fingerprint` cannot be resumed."""
        self.path = output.with_name(f"{output.name}.partial")
        self.header = json.dumps({"odrte_run": fingerprint}).encode() + b"\n"
        self.can_resume = fingerprint is not None
        self.count = 0

    @contextmanager
    def keeping(self, *, resume: bool) -> Iterator[Self]:
        """The journal stays only if a failure leaves finished work."""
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

    def _begin(self, *, resume: bool) -> None:
        """Take up this run's finished records, if any. Another run's are refused or dropped."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as stream:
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
        with self.path.open("ab") as stream:
            for record in records:
                stream.write(json.dumps([record.place, native.to_json(record)]).encode() + b"\n")
                stream.flush()
                self.count += 1

    def __iter__(self) -> Iterator[Record]:
        with self.path.open("rb") as stream:
            if next(stream) != self.header or sum(1 for _ in stream) != self.count:
                self.path.unlink()
                raise UserError(f"{self.path}: another run wrote here too. Run one at a time.")
            stream.seek(len(self.header))
            for place, value in map(json.loads, stream):
                record = native.parse({key: value[key] for key in ("text", "triples")}, place)
                yield replace(record, fields=value)


def _is_whole(line: bytes) -> bool:
    """A kill may cut the last line short, and a power cut may leave zeros."""
    return line.endswith(b"\n") and b"\0" not in line
