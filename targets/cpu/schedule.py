"""The passes that map an SDFG to a processor's threads and vectors."""

from docc.passes.base import Stage
from docc.passes.expand.blas import recognise_matrix_products
from docc.passes.schedule.threads import assign_threads
from docc.passes.schedule.vectors import vectorise
from docc.passes.stages import optimising_stages, reference_stages


def stages(optimises: bool, threads: bool) -> list[Stage]:
    if not optimises:
        return reference_stages()
    return optimising_stages([recognise_matrix_products], [*[assign_threads] * threads, vectorise])
