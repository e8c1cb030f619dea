"""The programs in `examples`, run as their comments say."""

import re
import shutil
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[4] / "examples"


def compiled(project, name):
    return [entry for entry in project.entries() if f"-{name}-sequential-" in entry.name]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "k_means",
        "kalman_filter",
        "lattice_boltzmann",
        "neural_network",
        "option_pricing",
        "runge_kutta",
        "shortest_paths",
    ],
)
def test_a_program_agrees_with_numpy(project, name):
    assert project.run(str(EXAMPLES / f"{name}.py")).stdout.endswith("agrees with NumPy\n")
    assert len(project.entries()) == 1


@pytest.mark.slow
def test_dask(project, extra):
    extra("distributed")
    output = project.run(str(EXAMPLES / "dask_stencil.py")).stdout
    assert output == "12 steps on 9 blocks agree with NumPy\n"
    assert compiled(project, "diffuse")


@pytest.mark.slow
def test_mpi(project, extra):
    """This launcher only forks, and the ranks share memory, so no port is opened."""
    extra("mpi4py")
    launcher = str(Path(sys.executable).with_name("mpiexec.gforker"))
    output = project.run(
        *(launcher, "-n", "2", sys.executable, "-m", "mpi4py", str(EXAMPLES / "mpi_jacobi.py")),
        MPIEXEC_TIMEOUT="150",
        MPIR_CVAR_CH4_NETMOD="ucx",
        UCX_TLS="self,sm",
    ).stdout
    assert re.fullmatch(r"\d{3} steps on 2 ranks agree with NumPy\n", output)
    assert len(compiled(project, "sweep")) == 1


def test_a_custom_target_s_library_works_from_c(project):
    script = shutil.copy(EXAMPLES / "custom_target.py", project.folder)
    assert project.run(script, "out").stdout.startswith("[0.6 0.8] from ")
    project.run(
        *("cc", "-std=c11", "-Wall", "-Werror", "-pedantic", str(EXAMPLES / "call_from_c.c")),
        *("-Iout", "-Lout", "-lnormalise_sdfg", "-Wl,-rpath,out", "-o", "normalise"),
    )
    shutil.rmtree(project.cache)
    lines = Path(script).read_text().splitlines()
    zero, product = (
        1 + lines.index(next(x for x in lines if t in x)) for t in ("is zero", "a @ x")
    )
    assert project.run("env", "-i", "./normalise").stdout.splitlines() == [
        "0.6 0.8",
        f"builtins:ValueError at line {zero}",
        f"builtins:ValueError at line {product}",
    ]
    assert "python" not in project.run("ldd", "./normalise").stdout
    assert not re.search(r"\b_?Py", project.run("nm", "-Du", "out/libnormalise_sdfg.so").stdout)


def test_a_custom_target_s_pass_and_fingerprint_take_effect(project):
    target = Path(shutil.copy(EXAMPLES / "custom_target.py", project.folder))
    script = project.write(
        "use.py",
        """\
        import numpy as np
        import custom_target, docc

        assert docc.program(target="standalone")(lambda x: x + 1)(1) == 2
        docc.program(target="standalone")(lambda x: np.fft.fft(x))(np.ones(4))
        """,
    )
    for count in (1, 2):
        assert "use.py:5: this needs Python at run time" in project.run(script, status=1).stderr
        assert len(project.entries()) == count
        target.write_text(target.read_text().replace("-O2", "-O1"))
