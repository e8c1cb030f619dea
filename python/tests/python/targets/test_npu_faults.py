"""Each rule of the Ascend simulator, on a kernel that breaks it and on one that just keeps it."""

import re
import shutil
import sys

import pytest

from docc.errors import DeviceError
from docc.runtime import compiler
from docc.targets.ascend import toolchain
from support.devices import NATIVE
from support.npus import SIMULATORS, device_faults, npu_cases


def numbered_matches(pattern, file):
    lines = enumerate((NATIVE / file).read_text().splitlines(), 1)
    return [
        (number, *found.groups()) for number, line in lines if (found := re.match(pattern, line))
    ]


RULES = numbered_matches(r'  RULE\((\w+), (\d+), "([^"]*)"\)', "npu_faults.cpp")


@pytest.fixture(params=SIMULATORS)
def faults(request):
    return npu_cases("faults", request.param)


def test_no_rule_is_overlooked():
    assert len(RULES) == (NATIVE / "npu_faults.cpp").read_text().count("RULE(") - 1


@pytest.mark.parametrize(("line", "chips", "blocks", "message"), RULES)
def test_a_broken_rule_is_an_error(faults, line, chips, blocks, message):
    if chips in ("all", faults.platform.name):
        with pytest.raises(DeviceError, match=f"kernel tested: .*({message}).*ACL error 507035"):
            faults.run_rule(line, True, int(blocks))
    else:
        faults.run_rule(line, True, int(blocks))
    faults.run_rule(line, False, int(blocks))


def test_the_error_names_the_line_of_the_call(faults):
    line = next(number for number, _, _, message in RULES if message.startswith("Add at line"))
    with pytest.raises(DeviceError, match=f"Add at line {line}: "):
        faults.run_rule(line, True, 1)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("host_pointer", "argument 1 points to the memory of the host"),
        ("no_kind", "a kernel must be __vector__, __cube__ or __mix__"),
        ("barrier_without_mix", r"it needs a __mix__\(0, 1\) kernel"),
        ("buffer_on_cube", "a __cube__ kernel has no Unified Buffer"),
        ("long_copy", "the destination is 33 bytes at byte 0 of a buffer of 32 bytes"),
        ("long_fill", "the destination is 33 bytes at byte 0 of a buffer of 32 bytes"),
        ("reversed_copy", "the destination is device memory"),
        ("overlapping_copy", "the source overlaps the destination"),
    ],
)
def test_a_bad_launch_or_copy_is_an_error(faults, case, message):
    with pytest.raises(DeviceError, match=message):
        getattr(faults, case)()
    faults.blocks(1)


def test_a_copy_must_wait_for_a_kernel_unless_both_read(faults):
    for output, to_device, end in [(1, 0, "source"), (0, 1, "destination"), (1, 1, "destination")]:
        with pytest.raises(DeviceError, match=f"a kernel may still be using the {end}"):
            faults.copy_without_waiting(output, to_device)
    faults.copy_without_waiting(0, 0)


@pytest.mark.parametrize("blocks", [0, 65536])
def test_the_number_of_blocks_is_limited(faults, blocks):
    with pytest.raises(DeviceError, match=f"1 to 65535 blocks, not {blocks}"):
        faults.blocks(blocks)
    faults.blocks(65535)


@pytest.fixture
def limit_time(faults, monkeypatch):
    def limit(kernel_microseconds, wait_milliseconds):
        monkeypatch.setenv("DOCC_OP_EXECUTE_TIMEOUT_US", str(kernel_microseconds))
        monkeypatch.setenv("DOCC_STREAM_SYNC_TIMEOUT_MS", str(wait_milliseconds))
        faults.platform._prepare(faults.platform.runtime())

    yield limit
    monkeypatch.undo()
    faults.platform._prepare(faults.platform.runtime())


@pytest.mark.parametrize("calls", [False, True])
def test_a_hung_kernel_is_stopped(faults, limit_time, calls):
    limit_time(20_000, 1000)
    message = "longer than 20000 microseconds, in block 0 .*507014; DOCC_OP_EXECUTE_TIMEOUT_US"
    with pytest.raises(DeviceError, match=message):
        faults.spin_for(calls, -1, 1)
    faults.spin_for(calls, 10, 1)


def test_a_wait_for_many_kernels_is_limited(faults, limit_time):
    limit_time(40_000, 41)
    with pytest.raises(DeviceError, match="507046; DOCC_STREAM_SYNC_TIMEOUT_MS"):
        faults.spin_for(True, 20_000, 500)
    faults.spin_for(True, 10, 1)


@pytest.mark.parametrize("name", SIMULATORS)
def test_a_call_that_the_chip_lacks_does_not_compile(name):
    def check(*more):
        flags = [*toolchain.named_platform(name).compiler_flags(), f"-I{compiler.INCLUDE}", *more]
        flags += ["-ferror-limit=0"] * compiler.is_clang()
        file = str(NATIVE / "npu_refusals.cpp")
        return compiler.run([*compiler.command(), "-std=c++17", "-fsyntax-only", *flags, file])

    assert check() == (0, "")
    macros = "EITHER" if name == "a5sim" else "EITHER|BEFORE_A5"
    wanted = {line for line, _ in numbered_matches(f"  ({macros})", "npu_refusals.cpp")}
    named = set(map(int, re.findall(r"npu_refusals.cpp:(\d+):", check("-DBAD")[1])))
    assert len(wanted) > 20
    assert {line for line in named if line >= min(wanted)} == wanted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("x * 0.1", "double in kernel"),
        ("float(uint32_t(n))", "unsigned cast in kernel"),
        ("__builtin_expf(x)", "libm in kernel"),
        ("on_host(x)", "on_host"),
        ("constant(x)", "constant"),
        ("on_device(x) * 0.1f + float(n) + float(n > 0) + float(half(x))", None),
    ],
)
def test_what_a_cores_scalar_unit_lacks_is_found(value, message, tmp_path):
    (source := tmp_path / "kernel.cpp").write_text(f"""
        inline float on_host(float x) {{ return x * 0.1; }}
        constexpr float constant(float x) {{ return x; }}
        __aicore__ inline float on_device(float x) {{ return x; }}
        extern "C" __global__ __vector__ void kernel(__gm__ float* y, float x, int32_t n) {{
          AscendC::GlobalTensor<float> result;
          result.SetGlobalBuffer(y);
          result.SetValue(0, {value});
        }}""")
    found = device_faults(source)
    assert [message in fault for fault in found] == [True] * bool(message), found


@pytest.mark.slow
@pytest.mark.parametrize("command", ["clang++", "g++ -DDOCC_PORTABLE_FIBERS"])
def test_other_builds_are_as_strict(project, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command}")
    chosen = "a2a3sim and (broken_rule or hung_kernel or does_not_compile)"
    words = sys.executable, "-m", "pytest", "-p", "no:cacheprovider", __file__, "-k", chosen
    assert " passed" in project.run(*words, CXX=command).stdout
