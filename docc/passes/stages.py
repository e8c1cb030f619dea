"""The pipeline, as one list. Each stage is named after the dump that follows it."""

from collections.abc import Sequence

from docc.passes.base import Pass, Repeat, Stage
from docc.passes.expand.inline import inline_producers
from docc.passes.expand.to_maps import expand_to_maps
from docc.passes.fuse.contract import contract_temporaries
from docc.passes.fuse.maps import fuse_maps
from docc.passes.normalize.find_maps import find_maps
from docc.passes.normalize.reductions import recognise_accumulations
from docc.passes.schedule.buffers import plan_buffers
from docc.passes.simplify.coalesce import coalesce_copies
from docc.passes.simplify.dead_code import remove_dead_code
from docc.passes.simplify.forward import forward_scalars
from docc.passes.simplify.hoist import hoist_invariants
from docc.passes.simplify.propagate import propagate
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


def _stages(*steps: Steps) -> list[Stage]:
    return [Stage(name, its_steps) for name, its_steps in zip(STAGE_NAMES, steps, strict=True)]


def optimising_stages(keep_as_routines: Steps, schedule: Steps) -> list[Stage]:
    """The stages around a target's own steps."""
    return _stages(
        [CLEAN_UP, inline_producers, *keep_as_routines, expand_to_maps],
        [SIMPLIFY],
        [Repeat("fusion", [fuse_maps, contract_temporaries]), SIMPLIFY],
        [share_subexpressions, hoist_invariants],
        [recognise_accumulations, find_maps],
        [*schedule, plan_buffers],
    )


def reference_stages() -> list[Stage]:
    """Stages that neither fuse nor reorder anything."""
    return _stages([expand_to_maps], [CLEAN_UP], [], [share_subexpressions], [], [plan_buffers])
