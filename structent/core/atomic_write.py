"""Atomic file replacement: a failed write leaves the existing file unchanged."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

_MAX_SYMLINK_DEPTH = 40


def open_atomic(path: str | os.PathLike[str]) -> AbstractContextManager[BinaryIO]:
    """Open a temporary file that replaces `path` when the `with` block exits without an error.

    A pipe, a device or an open descriptor such as `/dev/stdout` is written to directly.
    """
    descriptor = resolve_descriptor(path)
    if descriptor is not None:
        return _open_descriptor(descriptor, os.fspath(path))
    if os.path.exists(path) and not os.path.isfile(path):
        return open(path, "wb")
    return _open_replacement(os.fspath(path))


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Replace the file at `path` atomically with `text`, encoded as UTF-8."""
    with open_atomic(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def resolve_descriptor(path: str | os.PathLike[str]) -> int | None:
    """Return the descriptor that `path` refers to through `/dev/fd`, as `/dev/stdout` does."""
    descriptor_directory, link = os.path.realpath("/dev/fd"), Path(path)
    for _ in range(_MAX_SYMLINK_DEPTH):
        if link.name.isdecimal() and os.path.realpath(link.parent) == descriptor_directory:
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def _open_descriptor(descriptor: int, path: str) -> BinaryIO:
    """Wrap `descriptor`. Opening `path` instead would truncate a file that is open to append."""
    if descriptor in (1, 2):
        stream = sys.stdout if descriptor == 1 else sys.stderr
        if stream is None:  # closed at startup, so the number may belong to another file by now
            raise OSError(errno.EBADF, os.strerror(errno.EBADF), path)
        stream.flush()
    try:
        return open(descriptor, "wb", closefd=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


@contextmanager
def _open_replacement(path: str) -> Iterator[BinaryIO]:
    target = Path(path).resolve()
    if target.exists() and not os.access(target, os.W_OK):  # a rename ignores the file's mode
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    temporary = target.with_name(f".structent-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.filename != str(temporary):
            raise
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        temporary.unlink(missing_ok=True)
