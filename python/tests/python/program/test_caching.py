import json
import re
import shutil
import stat

import numpy as np
import pytest

import docc
from docc.sdfg import StructuredSDFG


def test_second_process_builds_nothing_and_imports_nothing_slow(project):
    compiler = project.logging_compiler()
    project.run(project.waxpby(), CXX=compiler)
    (entry,) = project.entries()
    assert re.fullmatch(r"waxpby\.py-waxpby-openmp-[0-9a-f]{16}", entry.name)
    assert {file.name for file in entry.iterdir()} == {
        *("waxpby_sdfg.cpp", "waxpby_sdfg.h", "libwaxpby_sdfg.so"),
        *("waxpby_sdfg.record", "waxpby_sdfg.sdfg"),
    }
    script = project.waxpby("""
        import sys
        check(), check(100_000)
        slow = {"networkx", "islpy", "jinja2", "graphviz", "pycparser", "docc.compilation"}
        assert not slow & sys.modules.keys(), slow & sys.modules.keys()
        assert isinstance(waxpby.last_sdfg, docc.sdfg.StructuredSDFG)
        print(waxpby.last_sdfg)
    """)
    assert "[threads, simd, may stream]" in project.run(script, CXX=compiler).stdout
    assert project.compiler_log() == ["start", "end"]


def test_argument_needed_at_compile_time_is_a_cache_hit_too(project):
    script = project.write(
        "total.py",
        """
        import sys, numpy as np, docc
        total = docc.program(lambda a, axis: a.sum(axis=axis))
        a = np.arange(6.0).reshape(2, 3)
        print(total(a, 0), total(a, 1), "docc.compilation" in sys.modules)
        """,
    )
    assert project.run(script).stdout == "[3. 5. 7.] [ 3. 12.] True\n"
    assert project.run(script).stdout == "[3. 5. 7.] [ 3. 12.] False\n"


def test_one_folder_for_each_target_and_signature_but_not_size(own_cache):
    def negated(x):
        return -x

    program = docc.program(negated)
    for array in (np.ones(3), np.ones(70), np.ones(0), np.ones(3, np.float32)):
        assert np.array_equal(program(array), -array)
    docc.program(target="none")(negated)(np.ones(3))
    assert [e.name.split("-")[2] for e in own_cache.entries()] == ["none", "openmp", "openmp"]


def test_default_cache_is_private_and_in_the_user_s_cache_directory(project):
    home = project.folder / "home"
    project.run(project.waxpby(), DOCC_TMP=None, XDG_CACHE_HOME=None, HOME=str(home))
    root = home / ".cache" / "docc"
    assert stat.S_IMODE(root.stat().st_mode) == 0o700
    assert len(list(root.glob("waxpby.py-waxpby-openmp-*/libwaxpby_sdfg.so"))) == 1


def test_edited_helper_in_another_file_takes_effect(project):
    script = project.write(
        "main.py",
        """
        import docc, helpers
        print(docc.program(lambda x: helpers.step(x))(1.0))
        """,
    )
    for operator, expected in (("+", "4.0\n"), ("*", "3.0\n")):
        project.write("helpers.py", f"def step(x):\n    return x {operator} 3\n")
        assert project.run(script, PYTHONDONTWRITEBYTECODE="1").stdout == expected


def test_program_outlives_its_cache(own_cache):
    @docc.program
    def add(x, y):
        x += y

    x = np.arange(4.0)
    add(x, np.ones(4))
    shutil.rmtree(own_cache.cache)
    assert isinstance(add.last_sdfg, StructuredSDFG)
    add(x, np.ones(4))
    add(x[1:], x[:-1])  # needs the checked version
    assert x.tolist() == [2, 5, 7, 9]


def test_unusable_cache_names_the_variable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DOCC_TMP", str(tmp_path / "file" / "cache"))
    with pytest.raises(docc.CompileError, match="Set DOCC_TMP"):
        docc.program(lambda x: x)(1)


def test_same_input_gives_the_same_bytes(project):
    script = project.write(
        "mixed.py",
        """
        import numpy as np, docc

        @docc.program(debug_dump=True)
        def mixed(a, b, steps):
            u, v, low, high = a.copy(), b.copy(), 0.0, 1.0
            for t in range(steps):
                v[1:-1] = u[:-2] + u[2:] + a[1:-1] * b[1:-1]
                u, v = v, u
                if u.max() > high:
                    low, high = high, u.max()
            return (u @ v).sum(axis=0), a[a > low]

        mixed(np.ones((4, 4)), np.ones((4, 4)), 2)
        """,
    )
    builds = []
    for seed in ("1", "2"):
        project.run(script, PYTHONHASHSEED=seed)
        (entry,) = project.entries()
        manifest = entry / "mixed_sdfg.manifest"  # It alone holds measured times.
        manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "seconds": None}))
        builds.append({(entry.name, file.name): file.read_bytes() for file in entry.iterdir()})
        shutil.rmtree(entry)
    assert builds[0].keys() == builds[1].keys()
    assert [name for name in builds[0] if builds[0][name] != builds[1][name]] == []


def test_threads_that_make_the_first_call_together_build_once(project):
    script = project.waxpby("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(check, [50_000] * 60))
    """)
    project.run(script, CXX=project.logging_compiler())
    assert project.compiler_log() == ["start", "end"]
