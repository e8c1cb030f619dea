"""Which folder is the cache, and what stands in for one that is unsafe, full or read-only."""

import contextlib
import errno
import os
import stat
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from docc.errors import DoccWarning, InternalError, ToolchainError

T = TypeVar("T")

_HINT = "Set DOCC_TMP to a folder that you can write to."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_NO_RIGHT = (errno.EROFS, errno.EACCES, errno.EPERM)
#: More than a build writes.
_PROBE_BYTES = 4 << 20
_stand_ins: dict[Path, Path] = {}


def _is_named() -> bool:
    return bool(os.environ.get("DOCC_TMP"))


def chosen_folder() -> Path:
    """The folder that the environment asks for. It need not exist or be usable."""
    if _is_named():
        return Path(os.path.expanduser(os.environ["DOCC_TMP"])).absolute()
    base = os.environ.get("XDG_CACHE_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache")) / "docc"


def distrust(folder: Path) -> str:
    """Why someone else may have put code in the default folder; empty if no one can have."""
    if _is_named():
        return ""
    if not folder.is_absolute():
        return "this user has no home folder"
    try:
        status, link = folder.stat(), folder.lstat()
        above = {path: path.stat().st_mode for path in (*folder.parents, *folder.resolve().parents)}
    except OSError as error:
        return str(error.strerror)
    if not {status.st_uid, link.st_uid} <= {os.geteuid(), 0}:
        return "it belongs to another user"
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return "other users can write to it"
    for path, mode in above.items():
        if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
            return f"other users can write to {path}"
    return ""


def roots() -> list[Path]:
    """The folders to look in for what is built. New files go to the last."""
    chosen = chosen_folder()
    problem = ""
    try:
        if chosen.is_absolute():
            chosen.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        if _is_named() and error.errno not in _NO_ROOM + _NO_RIGHT:
            raise _unusable(chosen, error) from None  # a mistake in the name
        problem = str(error.strerror)
    if problem := problem or distrust(chosen):
        return [_stand_in(chosen, problem)]
    return [chosen, _stand_in(chosen, "")] if chosen in _stand_ins else [chosen]


def _unusable(folder: Path, error: OSError) -> ToolchainError:
    return ToolchainError(f"cannot write to the cache folder {folder}: {error.strerror}", _HINT)


def _stand_in(chosen: Path, problem: str) -> Path:
    with contextlib.suppress(KeyError, OSError):  # The parent of a fork may have removed it.
        if _stand_ins[chosen].lstat().st_uid == os.geteuid():
            return _stand_ins[chosen]

    import shutil
    import tempfile
    from multiprocessing.util import Finalize

    try:
        folder = _stand_ins[chosen] = Path(tempfile.mkdtemp(prefix="docc-"))
    except OSError as error:
        raise ToolchainError(
            f"the cache folder {chosen} cannot be used ({problem}), "
            f"nor can a temporary one ({error.strerror})",
            _HINT,
        ) from None
    # Unlike atexit, this runs in multiprocessing's workers, and only in the process that asked.
    Finalize(None, shutil.rmtree, (folder, True), exitpriority=-100)
    if problem:
        warnings.warn(
            f"the cache folder {chosen} cannot be used: {problem}. This process builds in "
            f"{folder}, which is removed when it ends. Set DOCC_TMP to a folder of your own.",
            DoccWarning,
            stacklevel=2,
        )
    return folder


def with_room(write: Callable[[], T]) -> T:
    """Run something that writes to the cache; if the folder is at fault, again in a stand-in."""
    while True:
        root = roots()[-1]
        try:
            return write()
        except (OSError, ToolchainError, InternalError) as error:
            fault = _fault_of(root, error)
            if fault is None:
                raise
            if root != chosen_folder():
                raise _unusable(root, fault) from None
            _stand_in(root, str(fault.strerror))


def _fault_of(root: Path, error: Exception) -> OSError | None:
    if isinstance(error, OSError):
        if error.errno in _NO_ROOM or str(error.filename).startswith(str(root)):
            return error

    import tempfile

    try:  # A compiler has its own words for a full disk, so ask the disk.
        with tempfile.TemporaryFile(dir=root) as probe:
            probe.write(os.urandom(_PROBE_BYTES))
    except OSError as fault:
        return fault
    return None
