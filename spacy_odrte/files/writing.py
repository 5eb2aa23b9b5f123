"""Writing an output so that a failure, a kill or a second run cannot damage the old one."""

import errno
import gzip
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from filelock import FileLock, Timeout

from ..errors import UserError
from .paths import STDIN, is_gzipped, is_stream
from .terminal import Printable

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


@contextmanager
def locking(path: Path) -> Iterator[None]:
    """Reserve an output file or folder for this run, and refuse it if another run has it.

    The operating system releases the lock when the process ends, even if it is killed.
    """
    with ExitStack() as stack:
        if not is_stream(path):
            real = path.resolve()
            # A mounted folder may be writable although its parent is not.
            is_inside = real.is_dir() and not os.access(real.parent, os.W_OK)
            lock_file = real / ".lock" if is_inside else _hidden(real, "lock")
            stack.enter_context(_holding(lock_file, path))
        yield


@contextmanager
def _holding(lock_file: Path, output: Path) -> Iterator[None]:
    """Hold a lock file. Afterwards remove it, and any folders made for it that are still empty."""
    new_folders = [folder for folder in lock_file.parents if not folder.exists()]
    lock = FileLock(lock_file, blocking=False)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise UserError(
            f"{output}: another run is writing this. Wait for it, or choose another output."
        ) from error
    except OSError as error:
        raise UserError(f"{output}: cannot write there ({error.strerror}).") from error
    try:
        yield
    finally:
        # Removed before it is released, so that it cannot be the next run's lock by then.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()


@contextmanager
def reporting_full_disk(name: object) -> Iterator[None]:
    """Turn a lack of disk space into an error that names the file being written."""
    try:
        yield
    except Exception as error:
        # Libraries such as safetensors raise their own types, with the system's message inside.
        if isinstance(error, UserError) or not any(text in str(error) for text in _NO_ROOM):
            raise
        raise UserError(
            f"{name}: the disk is full, or the file is over a size limit. Free some space, or "
            "write somewhere else."
        ) from error


@contextmanager
def writing(path: Path, permissions_of: Path | None = None) -> Iterator[BinaryIO]:
    """Open a stream that replaces `path` once it is complete. `-` is standard output."""
    if path == STDIN:
        with reporting_full_disk("standard output"):
            yield _guarded(sys.stdout.buffer)
            sys.stdout.buffer.flush()
        return
    with (
        replacing(path, permissions_of) as partial,
        partial.open("wb") as raw,
        gzip.GzipFile(path.name, "wb", fileobj=raw) if is_gzipped(path) else raw as stream,
    ):
        yield _guarded(cast(BinaryIO, stream))


def _guarded(stream: BinaryIO) -> BinaryIO:
    return cast(BinaryIO, Printable(stream)) if stream.isatty() else stream


@contextmanager
def replacing(path: Path, permissions_of: Path | None = None) -> Iterator[Path]:
    """Give a temporary path whose file replaces `path` on success, with the same permissions."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file in it.")
    if is_stream(path):
        with reporting_full_disk(path):
            yield path
        return
    with _staging(path) as new:
        yield new
        _copy_permissions(permissions_of or path, new)
        new.replace(path.resolve())


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Give a temporary path whose folder replaces `path` on success, with the same permissions."""
    with _staging(path) as new:
        yield new
        path = path.resolve()
        old = _set_aside(path)
        if path.exists():
            _copy_permissions(path, new)
            shutil.rmtree(old, ignore_errors=True)
            path.rename(old)
        new.rename(path)
        shutil.rmtree(old, ignore_errors=True)


def restore_folder(path: Path) -> None:
    """Bring back the old folder if `replacing_folder` was killed between its two moves."""
    path = path.resolve()
    if not path.exists() and _set_aside(path).exists():
        _set_aside(path).rename(path)


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """Give a path in a hidden folder beside `path`, which only this user can open."""
    real = path.resolve()
    folder = _hidden(real, "partial")
    with _holding(_hidden(real, "partial.lock"), path), reporting_full_disk(path):
        shutil.rmtree(folder, ignore_errors=True)  # a killed run may have left it
        folder.mkdir(mode=0o700)
        try:
            yield folder / real.name
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _set_aside(path: Path) -> Path:
    return _hidden(path, "old")


def _hidden(path: Path, ending: str) -> Path:
    return path.parent / f".{path.name}.{ending}"


def _copy_permissions(old: Path, new: Path) -> None:
    if old.exists():
        with suppress(OSError, AttributeError):  # only a member may set a group, and not on Windows
            os.chown(new, -1, old.stat().st_gid)
        shutil.copymode(old, new)


def apart_from_output(files: list[Path], output: Path) -> list[Path]:
    """Refuse an output that is also an input, unless it is empty, as a shell's `>` leaves it."""
    if output != STDIN and not output.exists():
        return files
    target = os.fstat(1) if output == STDIN else output.stat()
    kept = [file for file in files if file == STDIN or not os.path.samestat(file.stat(), target)]
    if len(kept) < len(files) and (target.st_size or not kept):
        name = "standard output" if output == STDIN else output
        raise UserError(f"{name}: the output would replace an input. Write it somewhere else.")
    return kept
