"""The pipeline, as one list. Each stage is named after the dump that follows it."""

from collections.abc import Sequence

from docc.passes.base import Pass, Repeat, Stage
from docc.passes.expand.hoist_reductions import hoist_reductions
from docc.passes.expand.inline import inline_producers
from docc.passes.expand.masks import masks_to_predicates
from docc.passes.expand.share_arrays import share_arrays
from docc.passes.expand.snapshots import snapshot_broadcasts
from docc.passes.expand.to_maps import expand_to_maps
from docc.passes.fuse.contract import contract_temporaries
from docc.passes.fuse.maps import fuse_maps
from docc.passes.fuse.privatise import privatise_scratch
from docc.passes.normalize.distribute import distribute_loops
from docc.passes.normalize.find_maps import find_maps
from docc.passes.normalize.flags import reduce_flags
from docc.passes.normalize.last_values import peel_last_values
from docc.passes.normalize.lift_maps import lift_maps
from docc.passes.normalize.reductions import recognise_accumulations
from docc.passes.normalize.short_axes import scalarise_small_arrays, version_short_axes
from docc.passes.normalize.split_checks import split_checks
from docc.passes.normalize.unroll import unroll_tiny_loops
from docc.passes.normalize.version_loops import version_loops
from docc.passes.schedule.buffers import plan_buffers
from docc.passes.schedule.capture import capture_regions
from docc.passes.simplify.coalesce import coalesce_copies
from docc.passes.simplify.dead_code import remove_dead_code
from docc.passes.simplify.forward import forward_scalars
from docc.passes.simplify.hoist import hoist_invariants
from docc.passes.simplify.powers import multiply_out_powers
from docc.passes.simplify.propagate import propagate
from docc.passes.simplify.reciprocals import multiply_by_reciprocals
from docc.passes.simplify.share import share_subexpressions
from docc.passes.simplify.structure import simplify_control_flow

PARSED = "py0.parsed"
STAGE_NAMES = (
    "py2.expanded",
    "py3.1.pre-fusion",
    "py3.2.post-fusion",
    "py3.opt",
    "py4.norm",
    "py5.post_sched",
)
Steps = Sequence[Pass | Repeat]

CLEAN_UP = Repeat("clean-up", [propagate, remove_dead_code, simplify_control_flow])
SIMPLIFY = Repeat(
    "simplify",
    [propagate, remove_dead_code, forward_scalars, coalesce_copies, simplify_control_flow],
)
ALGEBRA = Repeat(
    "array algebra",
    [propagate, remove_dead_code, share_arrays, inline_producers, masks_to_predicates],
)
FUSE = Repeat("fusion", [fuse_maps, contract_temporaries])
PRIVATISE = Repeat("privatisation", [privatise_scratch])
UNROLL = Repeat("unrolling", [unroll_tiny_loops])
#: A loop with flags may hold another with its own.
FLAGS = Repeat("flags", [reduce_flags])
INTERCHANGE = Repeat("interchange", [lift_maps])
LAST = [capture_regions, plan_buffers]


def _stages(*steps: Steps) -> list[Stage]:
    return [Stage(name, its_steps) for name, its_steps in zip(STAGE_NAMES, steps, strict=True)]


def optimising_stages(array_routines: Steps, loop_routines: Steps, schedule: Steps) -> list[Stage]:
    """The stages around a target's own steps: those that find work for its routines, among
    whole-array nodes and then among loop nests, and those that schedule the rest."""
    return _stages(
        [
            simplify_control_flow,
            ALGEBRA,
            hoist_reductions,
            *array_routines,
            snapshot_broadcasts,
            multiply_out_powers,
            expand_to_maps,
        ],
        [SIMPLIFY],
        [PRIVATISE, FUSE, SIMPLIFY],
        [
            version_short_axes,
            UNROLL,
            scalarise_small_arrays,
            multiply_by_reciprocals,
            share_subexpressions,
            hoist_invariants,
        ],
        [
            recognise_accumulations,
            FLAGS,
            peel_last_values,
            version_loops,
            CLEAN_UP,
            split_checks,
            CLEAN_UP,
            distribute_loops,
            find_maps,
            INTERCHANGE,
            *loop_routines,
            CLEAN_UP,
        ],
        [*schedule, *LAST],
    )


def reference_stages() -> list[Stage]:
    """Stages that neither fuse nor reorder anything."""
    return _stages([expand_to_maps], [CLEAN_UP], [], [share_subexpressions], [], LAST)
