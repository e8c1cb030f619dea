"""The process that runs cases, so that one that crashes or hangs takes no other with it."""

import contextlib
import ctypes
import faulthandler
import signal
import sys
from multiprocessing.connection import Connection

from docc.tools.cases.data import import_torch
from docc.tools.cases.execution import run_case

_PR_SET_PDEATHSIG = 1


def serve(descriptor: int) -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # A hung case must not outlive the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # This ends a compiler too.
    faulthandler.enable(all_threads=False)
    with Connection(descriptor) as connection, contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            case, settings, device = connection.recv()
            if settings.mode == "e2e":
                import_torch()  # before the case's time begins
            result = run_case(case, settings, device, connection.send)
            sys.stdout.flush()
            libc.fflush(None)
            connection.send(result)
