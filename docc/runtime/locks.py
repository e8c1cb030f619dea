"""Locks between the processes that share a cache.

A lock is one byte of one file, so none is ever left to clean up: the kernel drops it when its
process dies, and a forked child does not inherit it. Locks only save work and keep files from
being pruned. Where the file system has none, everything goes ahead without them.
"""

import contextlib
import errno
import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

#: How many seconds to wait for another process, which may have been stopped in mid build.
PATIENCE = 120.0
_POLL_SECONDS = 0.02
_MAX_OPEN_FILES = 8
#: By device and inode. They stay open, as closing a file drops all the process's locks on it.
_descriptors: dict[tuple[int, int], int] = {}


def _identity(file: Path | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _descriptor(folder: Path) -> int:
    path = folder / "lock"
    for identity, descriptor in list(_descriptors.items()):
        if _identity(descriptor) != identity:  # as after a daemon has closed all its files
            _descriptors.pop(identity, None)
        elif identity == _identity(path):
            return descriptor
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except OSError:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)  # enough for a shared lock
    if len(_descriptors) >= _MAX_OPEN_FILES:
        os.close(_descriptors.pop(next(iter(_descriptors))))
    status = os.fstat(descriptor)
    _descriptors[status.st_dev, status.st_ino] = descriptor
    return descriptor


def _set(folder: Path, name: str, operation: int, patience: float = 0) -> bool:
    """False if another process still has the lock after `patience` seconds."""
    byte = int(hashlib.sha256(os.fsencode(name)).hexdigest()[:15], 16)
    deadline = time.monotonic() + patience
    try:
        descriptor = _descriptor(folder)
    except OSError:
        return True
    while True:
        try:
            fcntl.lockf(descriptor, operation, 1, byte)
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                return True
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        else:
            return True


def pin(folder: Path, name: str) -> None:
    """Keep other processes from holding `name` alone, for as long as this one lives."""
    _set(folder, name, fcntl.LOCK_SH | fcntl.LOCK_NB, PATIENCE)


@contextlib.contextmanager
def alone(folder: Path, name: str, wait: bool = True) -> Iterator[bool]:
    """Hold `name` against other processes. Yields whether that succeeded."""
    try:
        yield _set(folder, name, fcntl.LOCK_EX | fcntl.LOCK_NB, PATIENCE if wait else 0)
    finally:
        _set(folder, name, fcntl.LOCK_UN)
