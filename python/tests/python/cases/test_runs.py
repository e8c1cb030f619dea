"""The commands `kernel`, `capi`, `e2e` and `info`."""

import csv
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from docc import targets
from docc.options import Options
from docc.tools.cases import flags
from docc.tools.cases.table import escaped
from docc.tools.precision import METHODS
from support.case_runs import EXAMPLES, KERNELS, case

slow = pytest.mark.slow
SAMPLES = Path(__file__).parent / "samples"


@slow
@pytest.mark.parametrize(
    ("command", "words", "target"),
    [
        ("kernel", "--target openmp", "openmp"),
        ("kernel", "--target cuda --platform sim --device 4-5", "cuda"),
        ("kernel", "--platform a2a3sim", "ascend"),
        ("capi", "--warmup 2 --run 2", "openmp"),
        ("capi", "--platform sim --device 1 --op waxpby,softmax", "cuda"),
    ],
)
def test_the_example_file_passes(runs, command, words, target):
    rows = runs.run("-i", EXAMPLES / "cases.csv", *words.split(), command=command).values()
    assert {(row["status"], row["target"]) for row in rows} == {("PASS", target)}
    assert all(bool(row["median_us"]) == (target == "openmp") for row in rows)


@pytest.mark.parametrize("method", METHODS)
def test_a_wrong_kernel_fails_under_every_method(runs, method):
    dtype = "int8" if method == "requant" else "float32"
    runs.write(
        case("right", dtypes=dtype, golden_api="numpy:add"),
        case("wrong", dtypes=dtype, golden="subtract"),
    )
    rows = runs.run("--compare", method, status=1)
    assert [(row["status"], row["compare"]) for row in rows.values()] == [
        ("PASS", method),
        ("FAIL", method),
    ]
    assert rows["wrong"]["detail"].startswith("result[")


def test_the_default_method_excuses_only_magnified_rounding(runs):
    goldens = {"own": {}, "pairs": {"golden": "cancelling_in_pairs"}}
    goldens["wrong"] = {"golden": "cancelling_wrongly"}
    shapes = "((3000,), (1,))"
    runs.write(*(case(name, "cancelling", shapes, **more) for name, more in goldens.items()))
    rows = runs.run(status=1)
    assert [row["status"] for row in rows.values()] == ["PASS", "PASS", "FAIL"]
    assert "by no more than rounding moves its golden" in rows["pairs"]["detail"]
    assert runs.statuses("--compare", "close", "-t", "pairs", status=1) == {"pairs": "FAIL"}


@pytest.mark.parametrize("count", [20, pytest.param(1000, marks=slow)])
def test_cases_of_one_signature_compile_once(runs, own_cache, monkeypatch, count):
    monkeypatch.setenv("CXX", own_cache.logging_compiler())
    runs.write(*(case(f"c{n}", shapes=f"(({n},), ({n},))") for n in range(2, count + 2)))
    assert list(runs.statuses("--pc", 2).values()) == ["PASS"] * count
    assert own_cache.compiler_log() == ["start", "end"]


@slow
def test_constant_shapes_compile_for_each_and_run_nothing(runs, own_cache):
    runs.write(case("a", golden="crash"), case("b", shapes="((7,), (7,))"))
    statuses = runs.statuses("-c", "--co", "--compile-opts", "target=none")
    assert statuses == {"a": "COMPILED", "b": "COMPILED"}
    assert ["-none-" in entry.name for entry in own_cache.entries()] == [True, True]


def test_a_case_that_crashes_or_hangs_fails_alone(runs):
    runs.write(
        case("crash", golden="crash"),
        case("hang", "endless", golden="add"),
        case("leave", golden="leave"),
        case("refused", "refused"),
        case("unknown", "ad"),
        case("raises", shapes="((3,), (4,))"),
        case("sound"),
    )
    rows = runs.run("--proc-timeout", 2, "--dump-on-fail", status=1)
    assert [row["status"] for row in rows.values()] == [
        *("CRASH", "TIMEOUT", "CRASH", "ERROR", "ERROR", "ERROR", "PASS")
    ]
    assert "signal 11" in rows["crash"]["detail"] and "last words" in runs.printed
    assert rows["hang"]["detail"].endswith("while running")
    assert "row 6, column op_name" in rows["unknown"]["detail"]
    assert "while computing the golden: ValueError" in rows["raises"]["detail"]
    dumped = {file.parent.name for file in Path("docc-cases").glob("*/in_0_x.bin")}
    assert dumped == {"crash", "hang", "leave", "refused", "raises"}
    listed = runs.command("list", "-i", "cases.csv", "--rerun", "results.csv")
    assert "sound" not in listed and listed.endswith("6 cases\n")


@slow
def test_the_memory_limit(runs):
    huge = "((100000, 100000), (1,))"
    runs.write(case("huge", shapes=huge), case("greedy", golden="greedy"), case("sound"))
    statuses = runs.statuses("--limit", 0.1, status=1)
    assert statuses == {"huge": "SKIP", "greedy": "ERROR", "sound": "PASS"}
    assert "more than 0.1 GB" in runs.printed


@slow
def test_the_memory_limit_counts_the_c_driver(runs):
    Path("mine.py").write_text(
        "import numpy as np\n"
        "def greedy(x, y):\n"
        "    held = np.ones(50_000_000)\n"
        "    while x[0] < 10:\n"
        "        held[int(y[0]) % len(held)] += 1\n"
        "    return held\n"
    )
    runs.write(case("greedy", op_name="mine:greedy", golden="add"))
    rows = runs.run("--limit", 0.1, "--proc-timeout", 30, command="capi", status=1)
    assert "more than 0.1 GB" in rows["greedy"]["detail"]


@slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_results_and_leaves_no_process(runs, project, number):
    project.write("kernels.py", KERNELS)
    runs.write(case("first"), case("hang", "endless", golden="add"))
    process = project.start(sys.executable, *"-m docc kernel -i cases.csv -o results.csv".split())
    try:
        assert "PASS" in process.stdout.readline()
        assert "first,PASS" in Path("results.csv").read_text()
        worker = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0]
    finally:
        process.send_signal(number)
    project.finish(process, 130 if number == signal.SIGINT else -number)

    def is_running():
        try:
            return "zombie" not in Path(f"/proc/{worker}/status").read_text()
        except OSError:
            return False

    deadline = time.monotonic() + 30
    while is_running():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_outputs_are_results_and_changed_arguments(runs, monkeypatch):
    monkeypatch.setenv("DOCC_DISABLE", "1")
    Path("mine.py").write_text(
        "def idle(x, y, out): pass\n"
        "def other(x, y, out): out[:] = x - y\n"
        "def more(x, y, out): out[:] = x + y; x[0] = 9\n"
    )
    three = {"function": "add_into", "shapes": "((9,), (9,), (9,))"}
    runs.write(
        case("own", **three),
        case("returned", **three, golden="returns_sum"),
        *(case(name, **three, golden_api=f"mine:{name}") for name in ("idle", "other", "more")),
        case("compiled", "refused", golden="add"),
    )
    rows = runs.run(status=1)
    assert [row["status"] for row in rows.values()] == ["PASS"] * 2 + ["FAIL"] * 3 + ["ERROR"]
    assert rows["idle"]["detail"].startswith("the golden leaves out unchanged")
    assert rows["more"]["detail"].startswith("x[0] is ")


@slow
def test_a_golden_may_return_an_empty_array_that_the_program_writes(runs):
    shapes = "((0,), (0,), (0,))"
    Path("mine.py").write_text("def matrix(x, y, out): return x.reshape(0, 2)")
    runs.write(
        case("empty", "add_into", shapes, golden="returns_sum"),
        case("other", "add_into", shapes, golden_api="mine:matrix"),
    )
    assert runs.statuses(status=1) == {"empty": "PASS", "other": "FAIL"}


def test_a_function_may_have_no_input(runs):
    Path("mine.py").write_text("def twice(n): return 2 * n")
    row = {"op_name": "mine:twice", "shapes": "()"}
    runs.write(case("none", **row, attributes="{'n': 4}"), case("one", **row))
    printed = runs.command("kernel", "-i", "cases.csv", "--no-prof", "--dump-format", "print")
    assert "golden result: int64[]\n    8\n" in printed and printed.count("in n: float32[]") == 1


@slow
def test_a_dump_that_cannot_be_written_hides_no_failure(runs):
    runs.write(case("right"), case("wrong", golden="subtract"))
    rows = runs.run("--dump", "in", "--dump-dir", "cases.csv", status=1)
    assert rows["right"]["status"] == "ERROR" and "cannot be dumped" in rows["right"]["detail"]
    assert rows["wrong"]["status"] == "FAIL" and runs.printed.count("cannot be dumped") == 2


def test_golden_modes(runs):
    runs.write(case("right"), case("wrong", golden="subtract"))
    assert runs.statuses("--golden-mode", "Disable") == {"right": "RAN", "wrong": "RAN"}
    words = "--golden-mode promote --dump golden,out --dump-format npy"
    assert runs.statuses(*words.split(), status=1) == {"right": "PASS", "wrong": "FAIL"}
    files = sorted(Path("docc-cases/right").glob("*.npy"))
    assert [np.load(file).dtype for file in files] == ["float64", "float32"]


def test_a_plugin_supplies_inputs_goldens_and_tolerances(runs):
    Path("plug.py").write_text(
        "def inputs(case, arrays):\n"
        "    return [array * 0 + 50 for array in arrays]\n"
        "def golden(case):\n"
        "    return lambda x, y: x * 0 + 101\n"
        "def tolerance(case):\n"
        "    return {'float32': {'rtol': 0.02}} if case.name != 'strict' else None\n"
    )
    runs.write(case("lenient"), case("strict"), case("own", precision_tolerances="(0.001, 0)"))
    statuses = runs.statuses("--plugin", "plug.py", status=1)
    assert statuses == {"lenient": "PASS", "strict": "FAIL", "own": "FAIL"}
    assert "result[0] is 100.0, expected 101.0" in runs.printed


def test_validate_compiles_nothing(runs, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    runs.write(case("good"), case("few", shapes="(3,)"), case("key", attributes="{'z': 1}"))
    rows = runs.run("--validate", status=2)
    assert rows["good"]["status"] == "VALID"
    assert "row 3, column input_shapes" in rows["few"]["detail"]
    assert "row 4, column attributes" in rows["key"]["detail"]


@pytest.mark.parametrize("form", ["bin", "npy", pytest.param("pt", marks=slow)])
def test_one_machine_prepares_and_another_replays(runs, monkeypatch, extra, form):
    if form == "pt":
        extra("torch")
    Path("only_here.py").write_text("from kernels import add, subtract")
    runs.write(
        case("../right", golden_api="only_here:add"), case("wrong", golden_api="only_here:subtract")
    )
    with monkeypatch.context() as patch:
        patch.setenv("CXX", "no-such-compiler")
        words = f"--no-prof --dump in,golden --manual-data-dirs here --dump-format {form}"
        assert {*runs.statuses(*words.split()).values()} == {"PREPARED"}
    assert len(list(Path("here").glob(f"*/*.{form}"))) == 6
    Path("only_here.py").unlink()
    Path("here").rename("there")
    Path("empty").mkdir()
    statuses = runs.statuses("--manual-data-dirs", "empty", "there", "--seed", 5, status=1)
    assert statuses == {"../right": "PASS", "wrong": "FAIL"}


def test_the_data_of_version_1_replays_and_wrong_data_does_not(runs):
    names = "sample", "cut", "reshaped", "newer"
    for name in names:
        shutil.copytree(SAMPLES / "data-version-1/sample", f"data/{name}")
    os.truncate("data/cut/in_0_x.bin", 5)
    index = Path("data/newer/data.json")
    index.write_text(index.read_text().replace('"format_version": 1', '"format_version": 2'))
    shapes = dict.fromkeys((*names, "absent"), "((3,), (3,))") | {"reshaped": "((4,), (4,))"}
    runs.write(*(case(name, shapes=text) for name, text in shapes.items()))
    words = "--manual-data-dirs data --compare cross_check --dump out --dump-format print"
    rows = runs.run(*words.split(), status=1)
    assert rows["sample"]["status"] == "PASS"
    assert "out result: float32[3]\n    [2. 2. 2.]" in runs.printed
    assert "has 5 bytes, not 12" in rows["cut"]["detail"]
    assert "prepared for input_shapes ((3,), (3,))" in rows["reshaped"]["detail"]
    assert "has version 2" in rows["newer"]["detail"]
    assert "no data was prepared" in rows["absent"]["detail"]


@slow
def test_a_replay_refuses_data_for_another_golden_or_range(runs):
    runs.write(case("golden"), case("range"), case("late"))
    runs.run("--no-prof", "--manual-data-dirs", "data")
    runs.run("--no-prof", "--manual-data-dirs", "data", "-t", "late", "--dump", "in")
    runs.write(
        case("golden", golden="subtract"),
        case("range", input_data_ranges="(5, 6)"),
        case("late", golden="add"),
    )
    rows = runs.run("--manual-data-dirs", "data", status=1)
    assert "prepared for golden_api '', not 'kernels:subtract'" in rows["golden"]["detail"]
    assert "prepared for input_data_ranges" in rows["range"]["detail"]
    assert rows["late"]["status"] == "PASS"


def test_inputs_depend_on_seed_and_name_alone(runs):
    runs.write(case("a"), case("b"))

    def inputs(*words):
        runs.run("--no-prof", *words)
        return [Path(f"docc-cases/{name}/in_0_x.bin").read_bytes() for name in "ab"]

    a, b = inputs()
    assert a != b == inputs("-t", "b")[1] != inputs("--seed", 1)[1]


def test_the_result_file_and_logs(runs):
    runs.write(case("=1+1", remark="@SUM(A1)", Owner="-x;=2"), case("loud", golden="crash"))
    words = "--csv-preserve --title status,min_us --single-log"
    rows = runs.run(*words.split(), status=1)
    assert list(rows["'=1+1"]) == [*case(""), "remark", "Owner", "golden_api", "status", "min_us"]
    assert (rows["'=1+1"]["remark"], rows["'=1+1"]["Owner"]) == ("'@SUM(A1)", "'-x;'=2")
    assert "last words" in Path("docc-cases/loud/case.log").read_text()
    assert "last words" not in runs.printed
    assert " =1+1 " in runs.command("list", "-i", "results.csv")


@pytest.mark.parametrize("text", ["=A1", "+A1", "-A1", "@A1", " =A1", "\t=A1", "a\r=A1", 'a;"=A1"'])
def test_no_cell_becomes_a_formula(text):
    for delimiter in ",;\t":
        for row in csv.reader(escaped(text).splitlines(), delimiter=delimiter):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
    assert escaped("-1.5") == "-1.5"


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("--target opnmp", "Did you mean 'openmp'"),
        ("--platform sym", "Did you mean 'sim'"),
        ("--target openmp --platform sim", "has no platform 'sim'"),
        ("--compile-opts maths=fast", "Did you mean 'math'"),
        ("--compile-opts debug=perhaps", "must be of type bool"),
        ("--compile-opts fast", "KEY=VALUE"),
        ("--plugin missing.py", "does not load"),
        ("-o cases.csv", "would replace cases.csv"),
        ("-o r.csv --title stats", "Did you mean 'status'"),
        ("--csv-preserve", "go with -o"),
        ("--no-prof --dump out", "runs nothing"),
        ("--manual-data-dirs nowhere", "is not a folder"),
        ("--manual-data-dirs . --dump out --dump-dir .", "would replace the data"),
        ("--pc 0", "at least 1"),
        ("--limit nan", "not a number"),
        ("-c -d", "not allowed with"),
        ("-i missing.csv", "No such file"),
    ],
)
def test_a_wrong_call(runs, words, problem):
    runs.write(case("a"))
    before = Path("cases.csv").read_text()
    assert problem in runs.command("kernel", "-i", "cases.csv", *words.split(), status=2)
    assert os.listdir() == ["cases.csv"] and Path("cases.csv").read_text() == before


@pytest.mark.parametrize("target", targets.names())
def test_a_target_has_the_platforms_that_it_lists(target):
    names = targets.platform_names(target)
    assert bool(names) == bool(targets.platform(Options(target)))
    assert [targets.platform(Options(target, platform=name)).name for name in names] == [*names]


def test_flags_go_over_a_program_s_own_options():
    given = {"compile_opts": ["math=strict,debug=1", "sanitize=address,undefined"]}
    asked = flags.program_options({**given, "platform": "none", "static_shapes": False})
    assert flags.merged({"target": "rocm", "platform": "sim", "check_nan": True}, asked) == {
        **{"math": "strict", "debug": True, "sanitize": "address,undefined"},
        **{"target": "none", "static_shapes": False, "check_nan": True},
    }
    assert flags.merged({"target": "rocm"}, {"platform": "sim"})["target"] == "rocm"
    assert flags.merged({}, {"platform": "sim"})["target"] == "cuda"


C_KERNELS = """
import numpy as np
WEIGHTS = np.arange(4.0)

def mixed(x, out, shift, flag):
    out[:] = x[::-1] * WEIGHTS + shift
    return x[::2], [x.sum(), len(x), None], "text", flag

def head(x, out, n):
    out[:n] = x[:n]

def fails(x, out):
    raise ValueError(f"{len(x)} is wrong")

def idle(x, out):
    pass
"""


def test_capi_passes_and_returns_every_kind_of_value(runs):
    Path("mine.py").write_text(C_KERNELS)
    row = {"shapes": "((4,), (4,))", "op_name": "mine:mixed"}
    row["attributes"] = "{'shift': 0.5, 'flag': True}"
    runs.write(case("mixed", **row), case("wrong", golden="subtract"))
    statuses = runs.statuses("--dump", "out", "--warmup", command="capi", status=1)
    assert statuses == {"mixed": "PASS", "wrong": "FAIL"}
    assert len(list(Path("docc-cases/mixed").glob("out_*"))) == 6


@slow
def test_capi_with_the_checked_version_an_error_and_sanitizers(runs):
    Path("mine.py").write_text(C_KERNELS)
    runs.write(
        case("checked", op_name="mine:head", attributes="{'n': 99}"),
        case("fails", op_name="mine:fails", golden_api="mine:idle"),
    )
    rows = runs.run("--sanitizer", "asan,ubsan", command="capi", status=1)
    assert rows["checked"]["status"] == "PASS"
    assert rows["fails"]["detail"].startswith("the C function raised ValueError: 40 is wrong")


@slow
def test_e2e_against_pytorch(runs, extra):
    extra("torch")
    statuses = runs.statuses("-i", EXAMPLES / "cases_torch.csv", command="e2e")
    assert list(statuses.values()) == ["PASS"] * 3
    Path("mine.py").write_text(
        "import docc, kernels\nadd = docc.program(kernels.add, target='cuda')"
    )
    runs.write(
        case("device", op_name="mine:add", golden_api="torch:add"),
        case("in place", "add_into", "((9,), (9,), (9,))"),
        case("wrong", golden_api="torch:sub"),
    )
    rows = runs.run("--cpu", "--compare", "cross_check", command="e2e", status=1).values()
    assert [row["status"] for row in rows] == ["PASS", "PASS", "FAIL"]
    assert {row["target"] for row in rows} == {"openmp"}


def test_info_says_what_is_there_and_what_is_lacking(runs, monkeypatch):
    printed = runs.command("info", "--target", "openmp")
    assert "\nBLAS " in printed and printed.endswith("\nopenmp            ready\n")
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("NVCC", "no-such-nvcc")
    printed = runs.command("info", "--target", "cuda")
    assert "cuda gpu          lacking: target 'cuda' needs NVIDIA's toolkit" in printed
    assert "cuda sim          lacking: the C++ compiler 'no-such-compiler'" in printed


@slow
def test_info_counts_devices(runs, monkeypatch):
    monkeypatch.setenv("NVCC", "no-such-nvcc")
    assert "ready: 2 simulated devices" in runs.command("info", "--target", "cuda")
