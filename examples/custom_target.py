"""A target of your own: `standalone` builds libraries to ship with a C program.

It is `sequential` with one more pass, which refuses a function that would need Python, and with
flags for any processor of this machine's architecture.

    python examples/custom_target.py out
    cc examples/call_from_c.c -Iout -Lout -lnormalise_sdfg -Wl,-rpath,out -o normalise
"""

import hashlib
import platform
import sys
from pathlib import Path

import numpy as np

import docc
from docc import targets
from docc.passes.base import followed_by
from docc.runtime import compiler
from docc.sdfg import nodes
from docc.sdfg.traverse import walk

SEQUENTIAL = targets.find("sequential")
FLAGS = ["-O2", "-fopenmp-simd", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"]
OWN_SOURCE = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()


def refuse_host_calls(sdfg, context):
    """A pass returns a new SDFG, or the same one where it changes nothing."""
    for node in walk(sdfg.body):
        if isinstance(node, nodes.Call) and not node.is_procedure:
            raise docc.CompileError(
                "this needs Python at run time", "Write it as a loop.", node.position
            )
    return sdfg


class Standalone:
    #: A fast version returns at once if its assumptions fail, and C has no other to turn to.
    speculates = False

    def fingerprint(self):
        """Part of the cache key. With this file in it, an edit here builds everything anew."""
        return f"{OWN_SOURCE} {compiler.fingerprint()} {platform.machine()} {platform.libc_ver()}"

    def stages(self):
        return followed_by(SEQUENTIAL.stages(), refuse_host_calls)

    def emit(self, sdfg, stem, symbol, options):
        return SEQUENTIAL.emit(sdfg, stem, symbol, options)

    def build(self, source, library, options):
        compiler.build_library(source, library, FLAGS, ["-lm"])


docc.register_target("standalone", Standalone())


@docc.program(target="standalone")
def normalise(a, x):
    y = a @ x
    length = np.sqrt(np.sum(y * y))
    if length == 0:
        raise ValueError("the product is zero")
    return y / length


if __name__ == "__main__":
    a, x = np.array([[1.0, 0.0, 2.0], [0.0, 1.0, 3.0]]), np.ones(3)
    kernel = normalise.compile(a, x, output_folder=sys.argv[1] if sys.argv[1:] else None)
    print(kernel(a, x), "from", kernel.lib_path)
