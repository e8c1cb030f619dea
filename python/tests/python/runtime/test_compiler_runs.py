"""A compiler that hangs is ended, with the processes that it has started."""

import signal
import time
from pathlib import Path

import pytest

import docc


def stuck_compiler(folder):
    """Like g++, it leaves the work to a child. That child notes its id and ignores SIGTERM."""
    script = folder / "stuck-g++"
    script.write_text(
        f"#!/bin/sh\n(trap '' TERM; exec sleep 100) &\necho $! > '{folder}/id'\n"
        f"mv '{folder}/id' '{folder}/child'\nwait\n"
    )
    script.chmod(0o755)
    return str(script)


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def child_has_ended(folder):
    try:
        status = Path(f"/proc/{int((folder / 'child').read_text())}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return (folder / "child").exists()
    return status.split()[2] == "Z"


def test_time_out_ends_the_compiler_and_the_next_call_works(own_cache, monkeypatch):
    program = docc.program(lambda x: x + 1)
    with monkeypatch.context() as patch:
        patch.setenv("CXX", stuck_compiler(own_cache.folder))
        patch.setenv("DOCC_COMPILER_TIMEOUT", "1.5")
        with pytest.raises(docc.CompileError, match=r"(?s)after 1\.5 seconds.*COMPILER_TIMEOUT"):
            program(1)
    assert soon(lambda: child_has_ended(own_cache.folder))
    assert not own_cache.entries()
    assert program(1) == 2


def test_ctrl_c_ends_the_compiler(project):
    script = project.waxpby(
        "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\ncheck()"
    )
    process = project.start(script, CXX=stuck_compiler(project.folder))
    assert soon((project.folder / "child").exists)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in project.finish(process, -signal.SIGINT).stderr
    assert soon(lambda: child_has_ended(project.folder))


@pytest.mark.parametrize("text", ["soon", "0", "-1", "nan"])
def test_a_bad_time_limit_is_refused(own_cache, monkeypatch, text):
    monkeypatch.setenv("DOCC_COMPILER_TIMEOUT", text)
    with pytest.raises(docc.CompileError, match=f"DOCC_COMPILER_TIMEOUT is '{text}'"):
        docc.program(lambda x: x + 1)(1)
