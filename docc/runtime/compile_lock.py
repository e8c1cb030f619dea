"""One compilation at a time, and no fork in the middle of one.

The child of such a fork would inherit half-imported modules, and locks that no thread will release.
"""

import functools
import os
import threading

#: Two threads that want the same entry build it once.
compiling = threading.RLock()
#: A fork goes ahead after this, in case the compilation is itself waiting for the forking thread.
_LONGEST_WAIT = 60
_forking = threading.local()


def _hold() -> None:
    if not hasattr(_forking, "holds"):
        _forking.holds = compiling.acquire(timeout=_LONGEST_WAIT)


def _release() -> None:
    holds = vars(_forking).pop("holds", None)
    if holds:
        compiling.release()


def _release_in_child() -> None:
    if getattr(_forking, "holds", True) is False:
        compiling._at_fork_reinit()  # type: ignore[attr-defined]
    _release()


def _register() -> None:
    os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_release_in_child)


@functools.cache
def prepare_to_build() -> None:
    """These modules take locks before a fork, and a build needs those locks. The newest hook runs
    first, so register again after them."""
    import concurrent.futures.thread  # noqa: F401
    import logging  # noqa: F401

    _register()


_register()
