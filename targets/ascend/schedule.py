"""The passes that map an SDFG to an Ascend NPU's cores and memory."""

from docc.passes.base import Stage, followed_by
from docc.passes.expand.blas import recognise_matrix_products
from docc.passes.normalize.products import recognise_nested_products
from docc.passes.normalize.short_axes import version_short_axes
from docc.passes.schedule.polls import place_polls
from docc.passes.schedule.predicates import branches_to_selects
from docc.passes.schedule.promote import promote_accumulators
from docc.passes.stages import FUSE, optimising_stages
from docc.targets.ascend.fission import split_mixed_maps
from docc.targets.ascend.kernels import form_kernels
from docc.targets.ascend.precision import narrow_to_float32
from docc.targets.ascend.products import offload_products, recognise_half_products
from docc.targets.ascend.sums import mark_wide_sums
from docc.targets.device.columns import reduce_columns, reduce_innermost
from docc.targets.device.transfers import place_transfers


def stages() -> list[Stage]:
    shared = optimising_stages(
        array_routines=[
            recognise_matrix_products,
            recognise_half_products,
            mark_wide_sums,
            reduce_columns,
            reduce_innermost,
        ],
        loop_routines=[recognise_nested_products],
        schedule=[
            FUSE,
            branches_to_selects,
            promote_accumulators,
            split_mixed_maps,
            narrow_to_float32,
        ],
    )
    # A tile holds many short rows at once, but not once they are unrolled.
    kept = [Stage(x.name, [s for s in x.steps if s is not version_short_axes]) for x in shared]
    return followed_by(kept, place_polls, offload_products, form_kernels, place_transfers)
