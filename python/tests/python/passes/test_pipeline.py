import numpy as np
import pytest

import docc
from docc import targets
from docc.options import Options
from docc.passes.expand.to_maps import expand_to_maps
from docc.pipeline import Driver, finishing_stage, named_passes, stages_after
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk

STAGES = targets.find("openmp").stages()


@docc.program
def centred(x):
    return x - x.sum() / x.size


def test_each_change_is_reported_and_can_be_finished():
    changes = []
    last = Driver(centred.to_sdfg(np.ones(4)), Options()).run(STAGES, on_change=changes.append)
    assert changes[-1].result == last
    assert "expand_to_maps" in [change.step.__name__ for change in changes]
    for change in changes:
        finished = Driver(change.result, Options()).run([finishing_stage(STAGES, change)])
        assert not any(isinstance(node, n.Elementwise | n.Reduce) for node in walk(finished.body))
    assert expand_to_maps not in finishing_stage(STAGES, changes[-1]).steps


def test_parts_of_a_pipeline_are_chosen_by_name():
    assert stages_after(STAGES, "py0.parsed") == STAGES
    assert [stage.name for stage in stages_after(STAGES, "py4.norm")] == ["py5.post_sched"]
    assert [step.__name__ for step in named_passes(STAGES, ["fuse_maps"]).steps] == ["fuse_maps"]
    with pytest.raises(ValueError, match="Did you mean 'fuse_maps'"):
        named_passes(STAGES, ["fuse_map"])
    with pytest.raises(ValueError, match="unknown stage"):
        stages_after(STAGES, "py9")
