"""The cache under races, crashes, damage, full disks and other users."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from docc.runtime import locks

ADD = """
import sys, docc
add = docc.program(target="none")(lambda x, y: x + y)
print(add(2, 3), *([add(2.0, 3.0)] if sys.argv[1:] else []))
"""


@pytest.fixture
def add(project):
    return project.write("add.py", ADD)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stuck_compiler(project):
    """A `CXX` that, while the file `stuck` exists, writes half a library and waits."""
    wrapper = project.folder / "stuck-g++"
    wrapper.write_text(
        '#!/bin/sh\n[ -e stuck ] || exec g++ "$@"\n'
        'while [ "$1" != -o ]; do shift; done\nprintf "\\177ELF" > "$2"\ntouch started\n'
        "for i in $(seq 1200); do [ -e stuck ] || break; sleep 0.1; done\nexit 1\n"
    )
    wrapper.chmod(0o755)
    (project.folder / "stuck").touch()
    return str(wrapper)


def with_mounts(project, script, **variables):
    """Run shell commands that may mount file systems which no other process sees."""
    words = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    probe = [*words, f"mount -t tmpfs none '{project.folder}'"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this system does not allow private mounts")
    (project.folder / "tmp").mkdir(exist_ok=True)
    return project.run(
        *words, script, PYTHON=sys.executable, TMPDIR=str(project.folder / "tmp"), **variables
    )


@pytest.mark.parametrize("count", [4, pytest.param(16, marks=pytest.mark.slow)])
def test_processes_make_the_first_call_together_and_one_compiles(project, count):
    shutil.rmtree(project.cache)
    script = project.waxpby(f"""
        import os, time
        open(f"ready-{{os.getpid()}}", "w").close()
        while sum(name.startswith("ready-") for name in os.listdir()) < {count}:
            time.sleep(0.02)
        check()
    """)
    compiler = project.logging_compiler()
    for process in [project.start(script, CXX=compiler) for _ in range(count)]:
        assert project.finish(process).stderr == ""
    assert project.compiler_log().count("start") == 2  # the library, and the bridge
    assert len(project.entries()) == 1
    assert not list(project.cache.glob(".docc/.build*"))


def test_build_killed_half_way(project, add):
    compiler = stuck_compiler(project)
    victim = project.start(add, CXX=compiler)
    wait_for((project.folder / "started").exists)
    victim.kill()
    project.finish(victim, -signal.SIGKILL)
    (project.folder / "stuck").unlink()
    (left,) = project.cache.glob(".docc/.build*")
    assert not project.entries()
    for file in left.iterdir():
        os.utime(file, (0, 0))
    assert project.run(add, CXX=compiler).stdout == "5\n"
    assert not left.exists()


def test_clearing_spares_a_build_that_is_going_on(project, add):
    builder = project.start(add, CXX=stuck_compiler(project))
    try:
        wait_for((project.folder / "started").exists)
        project.run(sys.executable, "-m", "docc", "cache", "clear")
        assert list(project.cache.glob(".docc/.build*/*.cpp"))
    finally:
        (project.folder / "stuck").unlink()
        project.finish(builder, 1)


def test_builder_that_has_stopped_is_not_waited_for_for_ever(project, add):
    compiler = stuck_compiler(project)
    stopped = project.start(add, CXX=compiler)
    try:
        wait_for((project.folder / "started").exists)
        stopped.send_signal(signal.SIGSTOP)
        (project.folder / "stuck").unlink()
        hasty = "import docc.runtime.locks, runpy; docc.runtime.locks.PATIENCE = 0.1; "
        run = project.run(sys.executable, "-c", hasty + "runpy.run_path('add.py')", CXX=compiler)
        assert run.stdout == "5\n"
    finally:
        stopped.kill()
        project.finish(stopped, -signal.SIGKILL)


def test_lock_excludes_another_process_until_it_is_let_go(tmp_path):
    def is_free(name):
        code = (
            "import sys, pathlib; from docc.runtime import locks\n"
            "with locks.alone(pathlib.Path(sys.argv[1]), sys.argv[2], False) as got: print(got)"
        )
        return subprocess.check_output([sys.executable, "-c", code, tmp_path, name]) == b"True\n"

    with locks.alone(tmp_path, "a"):
        with locks.alone(tmp_path / ".." / tmp_path.name, "b"):
            pass
        assert (is_free("a"), is_free("b")) == (False, True)


def flip_a_byte(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def wrong_capacity(content):
    return json.dumps({**json.loads(content), "result_capacity": 0}).encode()


DAMAGE = {
    "truncated library": ("*/lib*.so", lambda content: content[: len(content) // 2]),
    "record with another number": ("*/*.record", wrong_capacity),
    "truncated bridge": (".docc/bridge-*.so", lambda content: content[:5000]),
}
MORE_DAMAGE = {
    "flipped bit": ("*/lib*.so", flip_a_byte),
    "zeroed library": ("*/lib*.so", lambda content: bytes(len(content))),
    "truncated record": ("*/*.record", lambda content: content[:40]),
    "record of another kind": ("*/*.record", lambda content: b"[" * 100_000),
    "empty SDFG": ("*/*.sdfg", lambda content: b""),
    "missing header": ("*/*.h", None),
    "missing record": ("*/*.record", None),
}


@pytest.mark.parametrize(
    "kinds", [DAMAGE, pytest.param(MORE_DAMAGE, marks=pytest.mark.slow)], ids=["usual", "more"]
)
def test_damaged_file_is_built_again(project, add, kinds):
    project.run(add)
    for kind, (pattern, damage) in kinds.items():
        (file,) = project.cache.glob(pattern)
        whole = file.read_bytes()
        file.write_bytes(damage(whole)) if damage else file.unlink()
        run = project.run(add, DOCC_STATISTICS="1")
        assert run.stdout == "5\n", kind
        assert file.read_bytes() == whole, kind
        assert "bridge" in kind or f"its entry was damaged ({file.name})" in run.stderr, kind


def test_read_only_cache_serves_what_it_has_and_the_rest_is_built_elsewhere(project, add):
    project.run(add)
    mount = "mount --bind cache cache; mount -o remount,bind,ro cache"
    run = with_mounts(project, f'{mount}; "$PYTHON" add.py; "$PYTHON" add.py more')
    assert run.stdout == "5\n5 5.0\n"
    assert run.stderr.count("DoccWarning") == 1
    assert f"{project.cache} cannot be used: Read-only file system" in run.stderr
    assert not list((project.folder / "tmp").iterdir())


@pytest.mark.parametrize("size", ["4k", pytest.param("32k", marks=pytest.mark.slow)])
def test_full_cache_gives_a_temporary_one(project, add, size):
    """With the larger size, it is the linker that meets the full disk."""
    run = with_mounts(project, f'mount -t tmpfs -o size={size} none cache; "$PYTHON" add.py')
    assert run.stdout == "5\n"
    assert "cannot be used: No space left on device" in run.stderr
    assert not list((project.folder / "tmp").iterdir())


def test_no_room_anywhere_is_a_clear_error(project, add):
    mounts = "for f in cache tmp; do mount -t tmpfs -o size=4k none $f; done"
    last_lines = with_mounts(project, f'{mounts}; ! "$PYTHON" add.py').stderr.splitlines()[-2:]
    assert "ToolchainError: cannot write to the cache folder" in last_lines[0]
    assert "No space left on device" in last_lines[0]
    assert "Set DOCC_TMP" in last_lines[1]


def let_all_write(folder):
    folder.chmod(0o777)


def give_away(folder):
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    os.chown(folder, 12345, 12345)


@pytest.mark.parametrize(
    ("expose", "problem"),
    [
        (let_all_write, "other users can write to it"),
        pytest.param(give_away, "it belongs to another user", marks=pytest.mark.slow),
        pytest.param(
            lambda folder: let_all_write(folder.parent),
            "other users can write to /",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_default_folder_that_others_can_write_is_not_used(project, add, expose, problem):
    folder = project.cache.rename(project.folder / "docc")
    folder.chmod(0o700)
    default = {"DOCC_TMP": None, "XDG_CACHE_HOME": str(project.folder), "DOCC_STATISTICS": "1"}
    project.run(add, **default)
    expose(folder)
    shows_maps = project.write("maps.py", "import add; print(open('/proc/self/maps').read())")
    run = project.run(shows_maps, **default)
    assert f"{folder} cannot be used: {problem}" in run.stderr
    assert "liblambda_sdfg.so" in run.stdout
    assert str(folder) not in run.stdout
    assert "cached in" in project.run(shows_maps, **{**default, "DOCC_TMP": str(folder)}).stderr


@pytest.mark.slow
def test_worker_removes_its_own_temporary_cache_but_not_its_parent_s(project):
    script = project.write(
        "workers.py",
        """
        import multiprocessing, os
        from docc.runtime import cache

        def in_a_worker():
            worker = multiprocessing.get_context("fork").Process(target=cache.root)
            worker.start(), worker.join()
            print(len(os.listdir("tmp")))

        in_a_worker(), cache.root(), in_a_worker()
        """,
    )
    (project.folder / "tmp").mkdir()
    homeless = {"DOCC_TMP": None, "XDG_CACHE_HOME": None, "HOME": str(project.folder / script)}
    assert project.run(script, TMPDIR=str(project.folder / "tmp"), **homeless).stdout == "0\n1\n"
    assert not list((project.folder / "tmp").iterdir())


def test_another_processor_gets_its_own_library_and_bridge(project, add):
    project.run(add)
    with open("/proc/cpuinfo") as file:
        lines = [f"{x.rstrip()} new\n" if x.startswith(("flags", "Features")) else x for x in file]
    project.write("cpuinfo", "".join(lines))
    script = 'mount --bind cpuinfo /proc/cpuinfo; "$PYTHON" add.py'
    run = with_mounts(project, script, DOCC_STATISTICS="1")
    assert "compiled because the processor or its C library has changed\n" in run.stderr
    assert len(project.entries()) == len(list(project.cache.glob(".docc/bridge-*"))) == 2
