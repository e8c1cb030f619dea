"""The passes that map an SDFG to a GPU's kernels and memory. They serve CUDA and HIP alike."""

from docc.passes.base import Stage, followed_by
from docc.passes.expand.blas import recognise_matrix_products
from docc.passes.normalize.find_maps import find_maps
from docc.passes.normalize.products import recognise_nested_products
from docc.passes.schedule.polls import place_polls
from docc.passes.schedule.promote import promote_accumulators
from docc.passes.stages import CLEAN_UP, FUSE, optimising_stages
from docc.targets.device.checks import validate_first
from docc.targets.device.columns import reduce_columns
from docc.targets.device.transfers import place_transfers
from docc.targets.gpu.exponentials import merge_exponential_sums
from docc.targets.gpu.kernels import form_kernels
from docc.targets.gpu.scans import nonzero_to_scans, recognise_scans
from docc.targets.gpu.scatters import order_scatters
from docc.targets.gpu.transposes import tile_transposes
from docc.targets.gpu.versions import version_by_size


def stages() -> list[Stage]:
    shared = optimising_stages(
        array_routines=[recognise_matrix_products, reduce_columns, nonzero_to_scans],
        loop_routines=[
            validate_first,
            CLEAN_UP,
            find_maps,
            recognise_nested_products,
        ],
        schedule=[
            FUSE,
            promote_accumulators,
            order_scatters,
            version_by_size,
            merge_exponential_sums,
            FUSE,
            recognise_scans,
        ],
    )
    # Tiles come after the transfers, as they hide which elements a kernel writes.
    return followed_by(shared, place_polls, form_kernels, place_transfers, tile_transposes)
