"""The passes that map an SDFG to a processor's caches, threads and vectors."""

from docc.passes.base import Stage, followed_by
from docc.passes.expand.blas import recognise_matrix_products
from docc.passes.fuse.privatise import privatise_rows
from docc.passes.normalize.distribute import precompute_strips
from docc.passes.normalize.guard_ranges import guard_ranges
from docc.passes.normalize.products import recognise_nested_products
from docc.passes.schedule.chains import tile_chains
from docc.passes.schedule.complex_parts import split_complex
from docc.passes.schedule.either_level import share_either_level
from docc.passes.schedule.flatten import flatten_nests
from docc.passes.schedule.follow_sweeps import follow_sweeps
from docc.passes.schedule.jam import unroll_and_jam
from docc.passes.schedule.lift_rows import lift_rows
from docc.passes.schedule.look_ahead import look_ahead, look_ahead_on_threads
from docc.passes.schedule.panels import solve_in_panels
from docc.passes.schedule.peel import peel_borders
from docc.passes.schedule.polls import place_polls
from docc.passes.schedule.predicates import branches_to_selects
from docc.passes.schedule.prefetch import prefetch_rows
from docc.passes.schedule.promote import promote_accumulators
from docc.passes.schedule.registers import tile_registers
from docc.passes.schedule.sink_maps import sink_maps
from docc.passes.schedule.split_ranges import split_at_choices, split_off_interior
from docc.passes.schedule.streams import stream_stores
from docc.passes.schedule.swaps import swap_buffers
from docc.passes.schedule.threads import assign_threads
from docc.passes.schedule.thresholds import square_thresholds
from docc.passes.schedule.time_tiles import tile_time
from docc.passes.schedule.trim import trim_overwritten
from docc.passes.schedule.usual_case import split_usual_case
from docc.passes.schedule.vectors import vectorise
from docc.passes.schedule.wavefront import skew_recurrences
from docc.passes.simplify.propagate import propagate
from docc.passes.simplify.share import share_subexpressions
from docc.passes.stages import FUSE, optimising_stages, reference_stages


def stages(optimises: bool, threads: bool) -> list[Stage]:
    return followed_by(_without_polls(optimises, threads), place_polls)


def _without_polls(optimises: bool, threads: bool) -> list[Stage]:
    if not optimises:
        return reference_stages()
    return optimising_stages(
        array_routines=[recognise_matrix_products],
        loop_routines=[guard_ranges, recognise_nested_products],
        schedule=[
            solve_in_panels,
            lift_rows,
            FUSE,
            follow_sweeps,
            FUSE,
            privatise_rows,
            square_thresholds,
            branches_to_selects,
            skew_recurrences,
            split_off_interior,
            *([look_ahead_on_threads] if threads else []),
            look_ahead,
            split_usual_case,
            tile_registers,
            trim_overwritten,
            swap_buffers,
            propagate,
            tile_time(threads),
            tile_chains,
            sink_maps(threads),
            precompute_strips,
            flatten_nests,
            *([assign_threads] if threads else []),
            promote_accumulators,
            unroll_and_jam,
            peel_borders,
            propagate,
            split_at_choices,
            split_complex,
            share_subexpressions,
            propagate,
            vectorise,
            *([share_either_level, stream_stores] if threads else []),
            prefetch_rows,
        ],
    )
