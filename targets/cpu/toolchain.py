"""The compiler flags for the host processor."""

import os

from docc.options import Options
from docc.runtime import compiler, machine

#: The first glibc whose libmvec has all the functions that `docc/scalar.h` declares.
_VECTOR_MATH_GLIBC = (2, 35)


def _has_vector_math() -> bool:
    version = tuple(
        int(part) for part in machine.libc().rpartition(" ")[2].split(".")[:2] if part.isdigit()
    )
    return os.uname().machine == "x86_64" and version >= _VECTOR_MATH_GLIBC


def flags(options: Options, optimises: bool, threads: bool) -> tuple[list[str], list[str]]:
    """The flags before the source, and the libraries after it.

    Never -ffast-math: a library linked with it makes the whole process flush subnormals.
    """
    from docc.passes.schedule.hardware import VECTOR_BYTES

    relaxed = optimises and options.math != "strict"
    chosen = ["-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math"]
    chosen.append(f"-ffp-contract={'fast' if relaxed else 'off'}")
    chosen += ["-g", "-O0"] if options.debug_build else ["-O3" if optimises else "-O1"]
    chosen += ["-fopenmp" if threads else "-fopenmp-simd"]
    if optimises and os.uname().machine == "x86_64":
        # Compilers prefer narrower vectors on some processors than the schedule has planned for.
        chosen += ["-march=native", f"-mprefer-vector-width={8 * VECTOR_BYTES}"]
    elif optimises:
        chosen.append("-mcpu=native")
    if not compiler.is_clang():  # These turn selects back into branches, which do not vectorise.
        chosen += ["-fno-tree-sink", "-fno-thread-jumps"]
        chosen.append("-fno-loop-unroll-and-jam")  # It can undo the vectors of a tile.
    if not (relaxed and _has_vector_math()):
        return chosen, ["-lm"]
    if compiler.is_clang():
        chosen.append("-fveclib=libmvec")
    else:  # g++ would fuse the sine and cosine of one value into a scalar sincos.
        chosen += [
            "-DDOCC_VECTOR_MATH",
            *(f"-fno-builtin-{f}" for f in ("sin", "cos", "sinf", "cosf")),
        ]
    return chosen, ["-lmvec", "-lm"]
